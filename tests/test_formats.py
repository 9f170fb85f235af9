"""Runs that commit 7c8f6d8 stored: models of format 2, with their checkpoints and findings.

Beside each run are the predictions that it gave then. The random weights repeat, to pack small.
"""

import csv
import json
import shutil
import tarfile
from pathlib import Path

import pytest
from helpers import ROOT

import tsda
from tsda.cli import main

RUNS = ["quick", "adapt", "catda_small"]
FLOW_ERROR = 0.02  # Of a confidence: flow differs a little from one make of processor to another.


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format2")
    with tarfile.open(ROOT / "tests" / "formats" / "2.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def sample(unpacked, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(unpacked, tmp_path / "sample"))


def read(path):
    return json.loads(Path(path).read_text())


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize(
    ("model", "stored"),
    [
        *((f"runs/{name}", f"runs/{name}/predictions.json") for name in RUNS),
        ("runs/adapt/fine_tuned.safetensors", "runs/adapt/fine_tuned.json"),
    ],
)
def test_a_model_gives_its_stored_predictions(model, stored):
    predictions = tsda.load(model, "cpu", "fp32").predict_all("target").require_all()
    assert len(predictions) == 12
    for prediction, row in zip(predictions, read(stored), strict=True):
        assert list(prediction.as_row()) == list(row)
        assert prediction.as_row() == pytest.approx(row, abs=FLOW_ERROR)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_tests_and_reports_as_it_did(name):
    run = Path("runs", name)
    metrics, scores = read(run / "metrics.json"), table(run / "scores.csv")
    again = tsda.test(run, target="target")
    for key in ("top1", "per_class", "confusion", "fusion", "candidates"):
        assert again.get(key) == metrics.get(key)
    assert [list(row) for row in table(run / "scores.csv")] == [list(row) for row in scores]
    assert main(["report", str(run)]) == 0
    page = (run / "report.html").read_text()
    assert read(run / "findings.json")["reason"].replace("'", "&#39;") in page
    assert ("over the epochs" in page) == (name != "quick")


@pytest.mark.parametrize("by", ["its folder", "its command"])
@pytest.mark.parametrize("name", ["quick", "catda_small"])
def test_a_finished_run_resumes_and_keeps_its_files(name, by):
    run, data = Path("runs", name), {"source": "source", "target": "target", "resume": True}
    stored = {path: path.read_bytes() for path in run.glob("*.safetensors")}
    config = (run / "config.py").read_text()
    if by == "its folder":
        tsda.train(run, **data)
    else:
        tsda.train(name, work_dir=run, cfg_options=read("options.json")[name], **data)
    assert stored == {path: path.read_bytes() for path in run.glob("*.safetensors")}
    assert (run / "config.py").read_text() == config


def test_a_run_that_was_stopped_while_fine_tuning_ends_without_it():
    for path in [*Path("runs/adapt").glob("*.safetensors"), Path("runs/adapt/findings.json")]:
        path.unlink()
    model = tsda.train("runs/adapt", source="source", target="target", resume=True)
    assert tsda.test(model, target="target")["top1"]["fused"] == 100


def test_a_candidate_that_is_restored_beside_an_old_model_works():
    Path("runs/quick/aligned.safetensors").unlink()
    tsda.train("runs/quick", source="source", target="target", resume=True)
    assert tsda.load("runs/quick/aligned.safetensors").predict("target/down/d0.mp4").label == "down"
