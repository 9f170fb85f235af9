"""Stored files open for good, run no code, and are refused quickly past the limits."""

import json
import os
import struct
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import CONFIGS, ROOT, records, write_pan
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import tsda
from tsda import InputError, limits
from tsda.cli import main
from tsda.media.store import open_clip


@pytest.fixture
def sample(tmp_path, monkeypatch):
    """Clips in both layouts, a model, and a run after its first epoch, as format 1 stored them."""
    with tarfile.open(ROOT / "tests" / "formats" / "1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_format_1_clips_and_models_give_their_stored_predictions(sample):
    predictions = tsda.load("model.safetensors", "cpu", "fp32").predict_all("source", "target")
    stored = json.loads(Path("predictions.json").read_text())
    assert len(stored) == 4
    for prediction, row in zip(predictions.require_all(), stored, strict=True):
        assert prediction.as_row() == pytest.approx(row, abs=2e-3)


def test_format_1_flow_is_the_motion_that_was_filmed(sample):
    for path in ("source/across/a.clip", "target/across/a"):
        flow = open_clip(Path(path)).read("flow", [1])
        assert [np.median(plane) for plane in flow] == pytest.approx([140, 128], abs=1)


def test_a_format_1_run_resumes(sample):
    stored, resumed = records(sample / "model"), records(tsda.train("experiment.py", resume=True))
    assert [r["losses"] for r in resumed[:2]] == [r["losses"] for r in stored[:2]]
    assert [r["epoch"] for r in resumed] == [1, 1, 2, 2]
    assert "Resuming after epoch 1" in Path("run/train.log").read_text()


class Payload:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "needs a newer tsda"),
        ({"records": Payload()}, "not a file of plain tensors"),
        ({"streams": {}}, "damaged"),
    ],
)
def test_a_checkpoint_is_only_data(sample, change, message):
    torch.save(torch.load("run/checkpoint.pt") | change, "run/checkpoint.pt")
    with pytest.raises(InputError, match=message):
        tsda.train("experiment.py", resume=True)
    assert not Path("ran").exists()


def test_a_config_beside_a_model_is_not_run(sample):
    header = "# The config of this run, as tsda used it.\n"
    Path("config.py").write_text(header + "target = __import__('os').mkdir('ran')\n")
    with pytest.raises(InputError, match="more than plain values"):
        tsda.test(CONFIGS / "dann_small.py", "model.safetensors")
    assert not Path("ran").exists()


def with_card(**changes):
    with safe_open("model.safetensors", "pt") as file:
        card = json.loads(file.metadata()["tsda"]) | changes
    save_file(load_file("model.safetensors"), "changed.safetensors", {"tsda": json.dumps(card)})
    return "changed.safetensors"


def test_class_names_stay_text_in_a_spreadsheet(sample):
    assert main(["predict", with_card(classes=["=1+1", "@x"]), "target", "--out", "a.csv"]) == 0
    cells = Path("a.csv").read_text().splitlines()[1].split(",")
    assert {cells[1], cells[3]} == {"'=1+1", "'@x"}


def test_a_clips_member_names_lead_nowhere(sample):
    with zipfile.ZipFile("source/down/a.clip", "a") as archive:
        archive.writestr("../../escaped_00001.jpg", b"")
    before = sorted(sample.rglob("*"))
    assert tsda.load("model.safetensors").predict("source/down/a.clip").label
    assert sorted(sample.rglob("*")) == before


def test_damage_inside_a_clip_is_named(sample):
    packed, folder = Path("source/down/a.clip"), Path("target/down/a")
    content = bytearray(packed.read_bytes())
    content[700] ^= 1
    packed.write_bytes(content)
    image = folder / "img_00001.jpg"
    image.write_bytes(image.read_bytes()[:-99])
    cv2.imwrite(str(folder / "img_00002.jpg"), np.zeros((9, 9), np.uint8))
    for path, indices, message in [
        (packed, [0], "img_00001.jpg fails its checksum"),
        (folder, [0], "img_00001.jpg: not a readable"),
        (folder, [1, 2], "differ in size"),
    ]:
        with pytest.raises(InputError, match=message):
            open_clip(path).read("rgb", indices)


CAPPED = """
import resource, sys
import tsda.apis.prediction
from tsda.cli import main
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
for command in sys.argv[1:]:
    assert main(command.split()) == 1, command
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads its memory from /proc")
def test_limits_under_a_cap_on_memory_and_time(sample, ffmpeg):
    Image.new("1", (9000, 9000)).save("huge.png")
    ffmpeg("-i huge.png -c copy huge.mov")
    write_pan(sample / "thin.mkv", size=(2000, 2))
    Path("lines.txt").write_text("a\n" * (limits.LIST_LINES + 1))
    with open("bytes.txt", "wb") as file:
        file.truncate(2**40)
    with zipfile.ZipFile("bomb.clip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("clip.json", bytes(10**7))
    os.truncate("target/across/a/clip.json", 2**40)
    for image in Path("target/down/a").glob("img_*"):
        start, mark, rest = image.read_bytes().partition(b"\xff\xc0")
        image.write_bytes(start + mark + rest[:3] + struct.pack(">HH", 30000, 30000) + rest[7:])
    model = with_card(inputs={"crop": 10**6, "short_side": 10**6})
    expected = {
        "extract-flow huge.mov out": "9000x9000: 81,000,000 is over the limit",
        "extract-flow thin.mkv out": "256000x256: 65,536,000 is over the limit",
        "extract-flow lines.txt out": "its lines: 2,000,001 is over the limit",
        "extract-flow bytes.txt out": "bytes.txt: its bytes",
        "predict model.safetensors bomb.clip": "must be an uncompressed ZIP",
        "predict model.safetensors target/across": "clip.json: its bytes",
        "predict model.safetensors target/down": ".jpg: its pixels are over the limit",
        f"predict {model} source": "crop: Input should be less than or equal to 2048",
    }
    env = os.environ | {"OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", CAPPED, *expected]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert [message for message in expected.values() if message not in result.stderr] == []


def test_too_many_frames_are_refused_by_the_index_or_on_reaching_them(ffmpeg, monkeypatch, capsys):
    monkeypatch.setattr(limits, "CLIP_FRAMES", 20)
    for name, count in (("a.mp4", 50), ("a.ts", 21)):
        video = ffmpeg(f"PATTERN {name}")
        assert main(["extract-flow", str(video), str(video.parent), "--short-side", "20"]) == 1
        assert f"frames: {count} is over the limit of 20" in capsys.readouterr().err
