import json
import subprocess
import sys
import zipfile

import cv2
import numpy as np
import pytest
from helpers import ROOT, read_frames, write_pan

from tsda import InputError
from tsda.cli import main
from tsda.flow import tvl1
from tsda.flow.stored import quantise
from tsda.media.store import encode, open_clip


@pytest.fixture
def extract(tmp_path):
    def run(*options, videos="in", out="out"):
        size = () if {"--size", "--short-side"} & set(options) else ("--short-side", "0")
        return main(["extract-flow", str(tmp_path / videos), str(tmp_path / out), *size, *options])

    return run


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_a_pan_is_stored_as_its_motion(tmp_path, extract):
    write_pan(tmp_path / "in/run/a.mkv", dx=2, frames=10, size=(96, 64))
    assert extract() == 0
    clip = open_clip(tmp_path / "out/run/a.clip")
    assert (clip.count("rgb"), clip.count("flow")) == (10, 9)
    x, y = clip.read("flow", [4])
    assert abs(np.median(x) - 140) <= 1 and abs(np.median(y) - 128) <= 1


def test_chunks_and_workers_change_nothing(tmp_path, extract):
    video = write_pan(tmp_path / "in/a.mkv", frames=21)
    assert extract("--workers", "1") == extract("--workers", "3", out="other") == 0
    assert (tmp_path / "out/a.clip").read_bytes() == (tmp_path / "other/a.clip").read_bytes()
    grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in read_frames(video)]
    with zipfile.ZipFile(tmp_path / "out/a.clip") as archive:
        for i in range(20):
            x = quantise(tvl1(grey[i], grey[i + 1]), 20)[..., 0]
            assert archive.read(f"flow_x_{i + 1:05d}.jpg") == encode(x)


def test_rawframes_holds_the_packed_files_under_mmaction2s_names(tmp_path, extract):
    write_pan(tmp_path / "in/run/a.mkv", frames=3, tint=(1, 0, 0))
    assert extract() == extract("--layout", "rawframes", out="raw") == 0
    names = ["clip.json", *(f"flow_{c}_0000{i}.jpg" for c in "xy" for i in (1, 2))]
    names += [f"img_0000{i}.jpg" for i in (1, 2, 3)]
    assert tree(tmp_path / "raw") == [f"run/a/{name}" for name in names]
    with zipfile.ZipFile(tmp_path / "out/run/a.clip") as archive:
        assert all(archive.read(n) == (tmp_path / "raw/run/a" / n).read_bytes() for n in names)
    blue, _, red = cv2.imread(str(tmp_path / "raw/run/a/img_00001.jpg")).mean((0, 1))
    assert red > 100 and blue < 20


@pytest.mark.parametrize(
    ("option", "size"), [(("--size", "34x26"), (34, 26)), (("--short-side", "20"), (28, 20))]
)
def test_sizes(tmp_path, extract, option, size):
    write_pan(tmp_path / "in/a.mkv")
    assert extract(*option) == 0
    assert open_clip(tmp_path / "out/a.clip").read("flow", [0])[0].shape == size[::-1]


def test_odd_names_and_stray_files(tmp_path, extract):
    for name in ("a_[x]_&(1);!.avi", "a.b.avi", "deep/er/é x.MKV", "http:a.avi"):
        write_pan(tmp_path / "in" / name)
    for name in ("notes.txt", "._a.avi"):
        (tmp_path / "in" / name).write_text("no video")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert extract() == 0
    expected = ["a.b.clip", "a_[x]_&(1);!.clip", "deep/er/é x.clip", "http:a.clip"]
    assert tree(tmp_path / "out") == expected


@pytest.mark.parametrize("layout", ["packed", "rawframes"])
def test_a_rerun_redoes_only_changed_and_damaged_clips(tmp_path, extract, capsys, layout):
    for name in "abc":
        write_pan(tmp_path / f"in/{name}.mkv")
    extract("--layout", layout)
    write_pan(tmp_path / "in/b.mkv", frames=5)
    if layout == "packed":
        (tmp_path / "out/c.clip").write_bytes((tmp_path / "out/c.clip").read_bytes()[:900])
    else:
        (tmp_path / "out/c/img_00008.jpg").unlink()
    assert extract("--layout", layout) == 0
    assert "2 videos extracted, 1 already finished" in capsys.readouterr().out
    clips = map(open_clip, sorted((tmp_path / "out").iterdir()))
    assert [clip.count("rgb") for clip in clips] == [8, 5, 8]


def test_other_settings_are_refused_with_both_values(tmp_path, extract, capsys):
    write_pan(tmp_path / "in/a.mkv")
    extract()
    before = (tmp_path / "out/a.clip").read_bytes()
    assert extract("--preset", "fast") == 1
    assert "preset: reference against fast" in capsys.readouterr().err
    assert (tmp_path / "out/a.clip").read_bytes() == before


def test_bad_videos_are_named_and_cost_the_others_nothing(tmp_path, extract, ffmpeg, capsys):
    write_pan(tmp_path / "in/good.mkv")
    write_pan(tmp_path / "in/one.mkv", frames=1)
    ffmpeg("-f lavfi -i sine=d=1 in/audio.mp4")
    cut = ffmpeg("PATTERN -c:v mpeg4 in/cut.avi")
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 2 // 3])
    (tmp_path / "in/empty.mp4").touch()
    (tmp_path / "in/text.mp4").write_text("no video")
    (tmp_path / "in/gone.mp4").symlink_to("nowhere")
    assert extract("--layout", "rawframes") == 1
    message = capsys.readouterr().err
    for fault in [
        "6 of 7 videos failed",
        "one.mkv: too short",
        "audio.mp4: no video stream",
        "cut.avi: truncated",
        "empty.mp4: empty",
        "text.mp4: unreadable",
        "gone.mp4",
    ]:
        assert fault in message
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good"]


def test_a_list_with_a_missing_video_still_extracts_the_rest(tmp_path, extract, capsys):
    write_pan(tmp_path / "run/my clip.mkv")
    (tmp_path / "list.txt").write_text("run/gone.mkv 0\nrun/my clip.mkv 1\n")
    assert extract(videos="list.txt") == 1
    assert "gone.mkv" in capsys.readouterr().err
    assert tree(tmp_path / "out") == ["run/my clip.clip"]


def test_clashing_outputs_and_empty_folders_are_refused(tmp_path, extract, capsys):
    (tmp_path / "in").mkdir()
    assert extract() == 1
    assert "no videos" in capsys.readouterr().err
    first, second = write_pan(tmp_path / "in/a.avi"), write_pan(tmp_path / "in/a.mp4")
    assert extract() == 1
    assert f"{first} and {second}" in capsys.readouterr().err


def test_shards_extract_each_video_once(tmp_path, extract):
    for name in ("a/1", "a/2", "b/1", "b/2", "b/3"):
        write_pan(tmp_path / f"in/{name}.mkv", frames=2)
    assert [extract("--shard", f"{i}/2", out=f"out{i}") for i in (0, 1)] == [0, 0]
    assert tree(tmp_path / "out0") == ["a/1.clip", "b/1.clip", "b/3.clip"]
    assert tree(tmp_path / "out1") == ["a/2.clip", "b/2.clip"]
    with pytest.raises(SystemExit):
        extract("--shard", "2/2")


def test_a_users_folder_is_never_replaced(tmp_path, extract):
    write_pan(tmp_path / "in/a.mkv")
    theirs = tmp_path / "out/a/img_00001.jpg"
    theirs.parent.mkdir(parents=True)
    theirs.write_bytes(b"theirs")
    assert extract("--layout", "rawframes") == 1
    assert theirs.read_bytes() == b"theirs"


def test_a_newer_format_is_refused_and_kept(tmp_path, extract):
    write_pan(tmp_path / "in/a.mkv")
    extract("--layout", "rawframes")
    (tmp_path / "out/a/clip.json").write_text(json.dumps({"format": 99}))
    assert extract("--layout", "rawframes") == 1
    with pytest.raises(InputError, match="needs a newer tsda"):
        open_clip(tmp_path / "out/a")


def test_the_script_runs_without_torch(tmp_path):
    video = write_pan(tmp_path / "a.mkv", frames=2)
    command = [sys.executable, "-X", "importtime", ROOT / "tools/extract_flow.py", video, tmp_path]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "numba" in imports and " torch" not in imports
    assert open_clip(tmp_path / "a.clip").record.height == 256


def test_videos_outside_a_lists_folder_keep_their_class_folder(tmp_path, extract):
    write_pan(tmp_path / "in/run/a.mkv")
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/one.txt").write_text("../in/run/a.mkv")
    assert extract(videos="lists/one.txt") == 0
    assert tree(tmp_path / "out") == ["run/a.clip"]


def test_a_namesake_from_another_folder_replaces_no_clip(tmp_path, capsys):
    def extract(name):
        return main(["extract-flow", str(tmp_path / name), str(tmp_path / "out"), "--short-side=0"])

    for seed, name in enumerate(("day", "night")):
        write_pan(tmp_path / name / "a.mkv", seed=seed)
    assert extract("day") == 0
    before = (tmp_path / "out" / "a.clip").read_bytes()
    assert extract("night") == 1 and "day/a.mkv, not of" in capsys.readouterr().err
    assert (tmp_path / "out" / "a.clip").read_bytes() == before
    write_pan(tmp_path / "day" / "a.mkv", seed=2)
    assert extract("day") == 0 and (tmp_path / "out" / "a.clip").read_bytes() != before


def test_a_frame_folder_is_replaced_where_renaming_onto_a_folder_fails(
    tmp_path, extract, monkeypatch
):
    def as_on_windows(self, target):
        if target.is_dir():
            raise PermissionError(13, "Access is denied")
        return replace(self, target)

    replace = type(tmp_path).replace
    monkeypatch.setattr(type(tmp_path), "replace", as_on_windows)
    for frames in (5, 3):
        write_pan(tmp_path / "in/a.mkv", frames=frames)
        assert extract("--layout", "rawframes") == 0
        assert open_clip(tmp_path / "out/a").count("rgb") == frames
