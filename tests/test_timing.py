"""Motion is measured in time, whatever rate the camera had."""

import json
import shutil
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest
import torch
from helpers import read_frames, train_recipe, train_tiny, write_pan
from hypothesis import given
from hypothesis import strategies as st

import tsda
from tsda import InputError
from tsda.apis.extraction import extract_flow
from tsda.cli import main
from tsda.encoders import ENCODERS, Encoder
from tsda.media.decoder import Decoder
from tsda.media.frames import Frame
from tsda.media.store import Extraction, open_clip
from tsda.media.timing import Rates, steps

RATES = [
    "-vf fps=8",
    "-vf fps=12.5",
    "-vf fps=60",
    "-vf fps=8,fps=30",
    "-vf select='lt(n,12)+not(mod(n,3))' -fps_mode vfr",
    "-vf fps=25,settb=1/1000,setpts=N+floor(N/10)*390 -enc_time_base 1/1000 -fps_mode vfr",
]


BY_SPEED = {"frozen.streams": ["flow"], "encoders.flow.type": "Speed"}


class Speed(Encoder):
    """It knows nothing but the motion to the right."""

    def __init__(self, options):
        super().__init__(options, "flow", 40)

    def forward(self, clips):
        return torch.stack([clip[:, 0].float().median()[None] for clip in clips])


@pytest.fixture(scope="module", autouse=True)
def registered():
    with mock.patch.dict(ENCODERS.module_dict, Speed=Speed):
        yield


def pixels_a_step(clip):
    """The median motion to the right in each field."""
    planes = clip.read("flow", range(clip.count("flow")))[::2]
    return [(np.median(plane) - 127.5) * 20 / 127.5 for plane in planes]


@pytest.mark.parametrize("change", RATES)
def test_a_pan_has_its_speed_and_its_length_at_any_rate(change, tmp_path, ffmpeg):
    write_pan(tmp_path / "whole.mkv", dx=1, frames=100, fps=50, size=(128, 96))
    ffmpeg("-i whole.mkv -vf fps=25 -c:v ffv1 usual.mkv")
    source = "usual.mkv" if "select" in change else "whole.mkv"
    extract_flow(
        ffmpeg(f"-i {source} {change} -crf 15 a.mp4"), tmp_path, Extraction(size=0, fps=25)
    )
    speeds = pixels_a_step(open_clip(tmp_path / "a.clip"))
    assert 46 <= len(speeds) <= 50
    assert np.mean(speeds) == pytest.approx(2, abs=0.2) and min(speeds) > 1


@given(st.lists(st.floats(0.005, 0.3), min_size=1, max_size=60))
def test_steady_motion_is_the_same_in_every_step(waits):
    times = np.cumsum([0, *waits]).tolist()
    made = list(steps([Frame(n, seconds, 1) for n, seconds in enumerate(times)], 25))
    assert len(made) == pytest.approx(max(times[-1] * 25 + 1, 2), abs=0.51)
    for _, (first, second, gain) in made[:-1]:
        assert (second.seconds - first.seconds) * gain == pytest.approx(1 / 25, rel=1e-3)


def test_stamps_out_of_order_do_not_stretch_a_video(ffmpeg):
    ffmpeg("PATTERN -c:v libx264 -bf 3 raw.h264")
    frames = list(Decoder().frames(ffmpeg("-i raw.h264 -c copy wrapped.mp4"), 0, ()))
    assert Rates.measure(frames).fps == pytest.approx(25, abs=2)


def test_a_raw_stream_has_times_only_if_it_states_a_rate(ffmpeg):
    def rates(name):
        return Rates.measure(list(Decoder().frames(ffmpeg(f"PATTERN -vf fps=8 {name}"), 0, ())))

    assert rates("a.h264").fps == 8 and rates("a.mjpeg") is None


def test_a_scene_that_stands_still_is_not_taken_for_repeated_frames():
    changes = [0, *[5] * 10, *[0] * 30, *[5] * 10]
    frames = [Frame(n, n / 25, change) for n, change in enumerate(changes)]
    assert Rates.measure(frames) == Rates(fps=25, distinct_fps=25)
    halved = [frame._replace(change=5 * (frame.number % 2 == 0)) for frame in frames]
    assert Rates.measure(halved) == Rates(fps=25, distinct_fps=12.5)


def test_frames_as_they_come_keep_their_times(tmp_path):
    extract_flow(write_pan(tmp_path / "a.mkv", frames=4, fps=8), tmp_path, Extraction(size=0))
    clip = open_clip(tmp_path / "a.clip")
    assert clip.record.seconds == [0, 0.125, 0.25, 0.375] and clip.rates.fps == 8
    assert pixels_a_step(clip) == pytest.approx([2] * 3, abs=0.2)


@pytest.fixture(scope="module")
def speeds(tmp_path_factory):
    """Two domains whose classes differ in speed alone, and a slow clip at a third of the rate."""
    root = tmp_path_factory.mktemp("speeds")
    for d, domain in enumerate(("source", "target")):
        for name, dx in {"slow": 1, "fast": 3}.items():
            for n in range(6):
                write_pan(root / domain / name / f"{n}.mkv", dx, frames=12, seed=[d, dx, n], fps=24)
    write_pan(root / "new" / "slow" / "sparse.mkv", 3, frames=6, seed=9, fps=8)
    return root


@pytest.fixture(
    scope="module",
    params=[{}, {"extraction.fps": None}],
    ids=["timed", "not"],
)
def model(request, speeds, tmp_path_factory):
    """One that measures motion in time, and one that took frames as they came, as the papers do."""
    options = BY_SPEED | request.param
    folder = tmp_path_factory.mktemp("run")
    return train_recipe(speeds / "source", speeds / "target", folder, "quick", **options)


def test_a_slow_action_at_a_low_rate_is_not_called_fast(model, speeds, tmp_path, capsys):
    video, predictor = speeds / "new" / "slow" / "sparse.mkv", tsda.load(model)
    for settings in (Extraction(preset="fast", size=40), Extraction(preset="fast", size=40, fps=8)):
        shutil.rmtree(tmp_path)
        extract_flow(speeds / "new", tmp_path, settings)
        assert predictor.predict(tmp_path / "slow" / "sparse.clip").label == "slow"
        assert tsda.test(model, target=tmp_path)["top1"]["fused"] == 100
    assert tsda.test(model, target=speeds / "new")["top1"]["fused"] == 100
    capsys.readouterr()
    assert predictor.predict(video).label == "slow"
    is_told = "scaled to that rate" in capsys.readouterr().err
    assert is_told == (predictor.card.extraction.fps is None)


def test_an_array_has_the_rate_that_its_caller_gives(model, speeds):
    predictor = tsda.load(model)
    frames = np.stack(list(read_frames(speeds / "new" / "slow" / "sparse.mkv")))
    assert predictor.predict(frames, fps=8).label == "slow"
    assert predictor.predict(frames).label == "fast"
    with pytest.raises(InputError, match="must be a positive number"):
        predictor.predict(frames, fps=0)


def test_a_rate_that_cannot_be_relied_on_is_named(model, tmp_path, ffmpeg, capsys):
    lapse, fast = (write_pan(tmp_path / f"{fps}.mkv", fps=fps) for fps in (2, 500))
    tsda.load(model).predict_all(lapse, fast, ffmpeg("-i 2.mkv -vf fps=30 held.mp4")).require_all()
    said = capsys.readouterr().err
    assert "2.mkv: 2 fps" in said and "held.mp4: 30 fps, but 2 without" in said
    assert "very high frame rate" in said


def test_a_window_of_one_repeated_frame_costs_no_rows(model, ffmpeg):
    video = ffmpeg("PATTERN -vf fps=5,fps=25 a.mp4")
    assert len(tsda.load(model).predict_all(video, window=0.2).require_all()) == 10


def test_the_papers_configs_take_frames_as_they_come_and_name_other_rates(speeds, tmp_path, capsys):
    model = train_tiny(speeds / "source", speeds / "new", tmp_path, "dann_u2h", epochs=1)
    assert "sparse.mkv: 8 fps" in capsys.readouterr().err
    card = tsda.load(model).card
    assert card.extraction.fps is None and card.rates.fps == pytest.approx(24, abs=0.1)


def test_stored_clips_of_two_rates_are_brought_to_one(speeds, tmp_path):
    for name in ("source", "new"):
        extract_flow(speeds / name, tmp_path / name, Extraction(preset="fast", size=40))
    extract_flow(
        speeds / "target/fast/0.mkv",
        tmp_path / "new/fast",
        Extraction(preset="fast", size=40),
        "rawframes",
    )
    (tmp_path / "new/fast/0/clip.json").unlink()  # One without times changes nothing.
    model = train_recipe(
        tmp_path / "source", tmp_path / "new", tmp_path / "run", "quick", **BY_SPEED
    )
    assert tsda.test(model)["top1"]["fused"] == 100


@pytest.mark.parametrize("name", ["img_{:05d}.jpg", "{:04d}.png"])
def test_folders_of_rgb_frames_get_their_flow(name, scenes, tmp_path, capsys):
    for video in scenes[1].rglob("*.mkv"):
        folder = tmp_path / "frames" / video.parent.name / video.stem
        folder.mkdir(parents=True)
        for number, frame in enumerate(read_frames(video), 1):
            cv2.imwrite(str(folder / name.format(number)), frame[..., ::-1])
    frames, options = tmp_path / "frames", {"frozen.streams": ["flow"]}
    checked = tsda.check("quick", source=scenes[0], target=frames, cfg_options=options)
    assert not checked.faults and "target: 12 videos" in checked.facts
    model = train_recipe(scenes[0], frames, tmp_path / "run", "quick", **options)
    assert "These frames have no times" in capsys.readouterr().err
    assert tsda.test(model)["top1"]["fused"] == 100
    assert main(["predict", str(model), str(frames), "--out", str(tmp_path / "a.json")]) == 0
    rows = json.loads((tmp_path / "a.json").read_text())
    assert len(rows) == 12 and all(row["label"] == Path(row["path"]).parent.name for row in rows)
    assert main(["extract-flow", str(frames), str(tmp_path / "out"), "--short-side", "0"]) == 0
    stored = open_clip(tmp_path / "out" / "across" / "a0.clip")
    x, y = stored.read("flow", [5])
    assert (x[20, 28], y[20, 28]) == pytest.approx((140, 128), abs=2)
