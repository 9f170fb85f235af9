import json
import shutil

import pytest
from helpers import make_scenes, train_recipe, train_tiny
from playwright.sync_api import sync_playwright
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tsda
from tsda.cli import main

pytestmark = pytest.mark.figures

HOSTILE = '<img src=x onerror="document.title=1">&amp; $^{{7*7}}$ 走'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    for seed, name in enumerate(("source", "target")):
        (make_scenes(root / name, 6, seed) / "down").rename(root / name / HOSTILE)
    return train_recipe(root / "source", root / "target", root / "run").parent


def test_the_report_is_remade_from_the_folder_alone(run, tmp_path):
    for name in ("findings.json", "records.jsonl"):
        shutil.copy(run / name, tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    page = (tmp_path / "report.html").read_text()
    assert page == (run / "report.html").read_text() and 'id="confusion"' not in page
    assert "<img src=x" not in page and "&lt;img src=x" in page


def test_in_a_browser_it_is_whole_and_names_stay_text(run):
    browser = next(
        filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None
    )
    if not browser:
        pytest.skip("needs Chromium or Chrome on the PATH")
    metrics, requests, errors = tsda.test(run), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto((run / "report.html").as_uri())
        assert page.title() == "tsda report" and not errors
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert page.locator("h1 + #verdict li").first.inner_text().startswith("The domains are")
        widths = page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)")
        assert len(widths) >= 4 + 8 and min(widths) > 100
        assert page.locator("#shares tbody th").all_text_contents() == [HOSTILE, "across"]
        assert page.locator("#confusion tbody td").all_text_contents() == ["6", "", "", "6"]
        cells = page.locator("#accuracy tbody td:last-child").all_text_contents()
        assert cells == [
            f"{own['fused']:.1f}" for own in [*metrics["candidates"].values(), metrics["top1"]]
        ]
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("findings.json", None, "holds no finished run"),
        ("findings.json", "{", "damaged"),
        ("findings.json", '{"format": 9}', "needs a newer tsda"),
        ("records.jsonl", '{"epoch": 1}', "damaged"),
        ("metrics.json", "[1]", "damaged"),
    ],
)
def test_a_damaged_folder_gets_a_message(run, tmp_path, capsys, name, text, cause):
    if text:
        shutil.copy(run / "findings.json", tmp_path)
        (tmp_path / name).write_text(text)
    assert main(["report", str(tmp_path)]) == 1 and cause in capsys.readouterr().err


def test_tensorboard_has_each_record_once(domains, tmp_path):
    train_tiny(*domains, tmp_path, tensorboard=True)
    log = [json.loads(line) for line in (tmp_path / "records.jsonl").read_text().splitlines()]
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("loss/rgb class")
    losses = [record["losses"]["class"] for record in log if record["stream"] == "rgb"]
    assert [event.value for event in events] == pytest.approx(losses)
    assert [event.step for event in events] == [1, 2, 3]
    assert (tmp_path / "report.html").read_text().count("over the epochs") >= 3
