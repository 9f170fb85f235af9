"""The README's and the docs' fenced commands and examples, run with tiny networks."""

import re
import shlex
import shutil
import sys
from pathlib import Path
from unittest import mock

import pytest
from helpers import ROOT, TINY, TINY_FROZEN, texture, write_blob, write_pan

import tsda
from tsda.cli import main
from tsda.config_file import ConfigFile
from tsda.datasets.listing import DATASETS
from tsda.encoders import ENCODERS
from tsda.methods import METHODS
from tsda.models.backbones import BACKBONES

FENCE = re.compile(r"```(sh|python)\n(.*?)```", re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


def as_command(script):
    assert (ROOT / "tools" / f"{script[1]}.py").exists()
    return "tsda " + script[1].replace("_", "-")


@pytest.fixture
def extensions(tmp_path):
    """Forget the examples' modules afterwards, and all that they registered."""
    with (
        mock.patch.dict(METHODS.module_dict),
        mock.patch.dict(ENCODERS.module_dict),
        mock.patch.dict(BACKBONES),
        mock.patch.dict(DATASETS),
    ):
        yield
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.fixture
def home(scenes, extensions, tmp_path, monkeypatch):
    """A folder with all that the docs speak of, in which every config is tiny."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("labelled", "new_camera", "new_camera_labelled", "more_clips"):
        shutil.copytree(scenes[name != "labelled"], name)
    for name in ("labelled", "new_camera", "new_camera_labelled"):
        shutil.copytree(name, f"videos/{name}")
    Path("flat_folder").mkdir()
    for video in scenes[0].rglob("*.mkv"):
        shutil.copy(video, f"flat_folder/{video.parent.name}-{video.name}")
    write_pan(Path("clip.mp4"))
    write_pan(Path("long.mp4"), dx=1, frames=50)
    write_blob(Path("footage/monday.mkv"), 1, 0, [0], frames=24)
    Path("footage_events.csv").write_text("path,start,end,label\nfootage/monday.mkv,0,0.9,across\n")
    whole = ConfigFile.__init__

    def tiny(self, path, options):
        whole(self, path, options)
        if path.name != "config.py":
            trains, video = "method" in self.values, self.values.get("video", {})
            small = (TINY if trains else {}) | (TINY_FROZEN if "frozen" in video else {})
            whole(self, path, small | dict(options))

    monkeypatch.setattr(ConfigFile, "__init__", tiny)


@pytest.mark.parametrize("page", [p for p in PAGES if FENCE.search(read(p))], ids=lambda p: p.name)
def test_commands_and_examples_run(page, home):
    if page.name == "predict.md":
        options = {"frozen.streams": ["rgb"]}  # Flow would take a minute to export.
        tsda.train(
            "quick", source="labelled", target="new_camera", work_dir="run", cfg_options=options
        )
    names = {"first": texture(40, 56), "second": texture(40, 56, 1)}
    for language, text in FENCE.findall(read(page)):
        if file := re.match(r"# (\w+\.py)\n", text):
            Path(file[1]).write_text(text)
        elif language == "python":
            exec(text, names)
        else:
            for line in text.splitlines():
                line = line.replace("340x256", "56x40")
                line = re.sub(r"python tools/(\w+)\.py", as_command, line)
                program, *arguments = shlex.split(line, comments=True)
                assert program == "tsda" and main(arguments) == 0, line


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    links = [(p, link) for p in PAGES for link in re.findall(r"\]\(([^):]*)\)", read(p))]
    assert len(links) > 50
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {link}"
