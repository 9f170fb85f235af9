import csv
import json
import shutil

import numpy as np
import pytest
from helpers import read_frames, train_tiny, write_pan

import tsda
from tsda import InputError
from tsda.apis.extraction import extract_flow
from tsda.cli import main
from tsda.datasets.windows import windows
from tsda.flow import pyramid
from tsda.media.decoder import Decoder
from tsda.media.frames import Frame
from tsda.media.image import read_image
from tsda.media.store import Extraction

LEARNS = {"epochs": 2, "epoch_size": 64, "optimizer.lr": 0.01, "optimizer.head_factor": 2}
AS_PREDICT = {"precision": "auto"}


@pytest.fixture(scope="module")
def model(domains, tmp_path_factory):
    return train_tiny(*domains, tmp_path_factory.mktemp("run"), "source_only_small", **LEARNS)


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_raw_videos_get_the_scores_of_stored_clips(model, domains, tmp_path):
    extract_flow(domains[1], tmp_path / "stored", Extraction(size=40, fps=25))
    tsda.test(model.with_name("config.py"), target=tmp_path / "stored", cfg_options=AS_PREDICT)
    for inputs in (domains[1], tmp_path / "stored"):
        assert main(["predict", str(model), str(inputs), "--out", str(tmp_path / "a.csv")]) == 0
        rows = table(tmp_path / "a.csv")
        assert list(rows[0])[:3] == ["path", "label", "confidence"] and len(rows) == 6
        for row, tested in zip(rows, table(model.with_name("scores.csv")), strict=True):
            gap = abs(float(tested["fused:across"]) - float(tested["fused:down"]))
            assert [row[k] for k in ("label", "rgb", "flow")] == [
                tested[k] for k in ("fused", "rgb", "flow")
            ]
            assert float(row["confidence"]) == pytest.approx(1 / (1 + np.exp(-gap / 2.5)), abs=2e-4)


def test_flow_is_computed_for_the_sampled_frames_alone(model, tmp_path, monkeypatch):
    solved, solve = [], pyramid._solve
    monkeypatch.setattr(pyramid, "_solve", lambda *args: solved.append(1) or solve(*args))
    tsda.load(model).predict(write_pan(tmp_path / "long.mkv", 1, frames=80))
    assert len(solved) == 2 * 5


def test_arrays_are_labelled_like_their_files(model, domains, pictures, tmp_path):
    video, image = next(domains[1].rglob("*.mkv")), next(pictures[1].rglob("*.png"))
    of_images = tsda.load(train_tiny(*pictures, tmp_path, "source_only_small"))
    of_videos, frames = tsda.load(model), np.stack(list(read_frames(video)))
    assert of_videos.predict(frames)[1:] == of_videos.predict(video)[1:]
    assert of_images.predict(read_image(image))[1:] == of_images.predict(image)[1:]
    for wrong in (frames[0], frames / 255, frames[..., 0], frames[:0]):
        with pytest.raises(InputError, match="expected uint8 RGB of shape"):
            of_videos.predict(wrong)
    with pytest.raises(InputError, match="use predict_all"):
        of_videos.predict(domains[1])


def test_a_timeline(model, domains, tmp_path, ffmpeg):
    write_pan(tmp_path / "a.mkv", 2, 0, frames=50, tint=(1, 0.6, 0.3))
    write_pan(tmp_path / "d.mkv", 0, 2, frames=28, tint=(0.3, 0.6, 1))
    both = ffmpeg("-i a.mkv -i d.mkv -filter_complex concat -c:v ffv1 both.mkv")
    out = tmp_path / "timeline.json"
    assert main(["predict", str(model), str(both), "--window", "1", "--out", str(out)]) == 0
    rows = [(row["start"], row["end"], row["label"]) for row in json.loads(out.read_text())]
    assert rows == [(0, 1, "across"), (1, 2, "across"), (2, 3.12, "down")]


def test_windows_follow_time_and_not_frame_numbers(ffmpeg):
    decoder = Decoder()

    def lengths(line, seconds):
        frames = list(decoder.frames(ffmpeg(line), 0, wanted=()))
        return [len(window.frames) for window in windows(frames, seconds)]

    for line in ("PATTERN -c:v mpeg4 -bf 2 b.avi", "PATTERN raw.h264", "PATTERN late.ts"):
        assert lengths(line, 1) == [25, 25]
    assert lengths("PATTERN -vf select='lt(n,20)+not(mod(n,5))' -fps_mode vfr a.mkv", 1) == [21, 5]
    assert lengths("PATTERN -vf setpts=PTS*4 -fps_mode vfr sparse.avi", 4) == [25, 25]
    time_lapse = [Frame(n, 5 * n, 0) for n in range(5)]
    assert [own.span for own in windows(time_lapse, 0.1)] == [(0, 10), (10, 25)]


@pytest.mark.parametrize("name", ["jump.mp4", "jump.mkv", "jump.ts"])
def test_a_row_ends_at_a_gap_in_the_recording(model, ffmpeg, name):
    video = ffmpeg(rf"PATTERN -vf setpts=PTS+gte(N\,30)*7200/TB -fps_mode passthrough {name}")
    predictor = tsda.load(model)
    spans = [row.span for row in predictor.predict_all(video, window=2).require_all()]
    assert np.allclose(spans, [(0, 1.2), (7201.2, 7202)])
    assert predictor.predict(video).label in predictor.classes


def test_a_bad_video_loses_no_other_label(model, domains, tmp_path, capsys):
    folder = shutil.copytree(domains[1] / "down", tmp_path / "new")
    (folder / "empty.mp4").touch()
    write_pan(folder / "one.mkv", frames=1)
    extract_flow(folder / "d0.mkv", folder / "frames", Extraction(size=40, fps=25), "rawframes")
    (folder / "frames/d0/flow_x_00003.jpg").write_text("damaged")
    assert main(["predict", str(model), "mistyped.mp4", str(folder)]) == 1
    out, err = capsys.readouterr()
    assert [line.split()[1] for line in out.splitlines()] == ["label", "down", "down", "down"]
    assert "empty.mp4: empty file" in err and "one.mkv: too short" in err
    assert "mistyped.mp4: no such file" in err and "flow_x_00003.jpg: not a readable" in err
    (own := tmp_path / "mine.csv").write_text("new/d0.mkv")
    assert main(["predict", str(model), str(own), "--out", str(own)]) == 1
    assert own.read_text() == "new/d0.mkv"
