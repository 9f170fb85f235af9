import gzip
import runpy
import subprocess
import sys

from helpers import CONFIGS, ROOT, load_config, source_classes, write_pan

from tsda.datasets.labels import class_numbers
from tsda.datasets.listing import list_entries
from tsda.media.image import read_image
from tsda.media.store import open_clip

SCRIPT = ROOT / "preprocessing" / "ucf_hmdb.py"


def prepare(*arguments, cwd=None):
    command = [sys.executable, SCRIPT, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


def test_the_official_lists_give_the_benchmarks_counts(shared):
    assert prepare("ucf", "hmdb", shared / "splits", "--count").stdout.splitlines() == [
        "ucf101_10: 1339 clips",
        "hmdb51_10: 1143 clips",
        "ucf_hmdb_full/ucf_train.txt: 1438 clips",
        "ucf_hmdb_full/ucf_test.txt: 571 clips",
        "ucf_hmdb_full/hmdb_train.txt: 840 clips",
        "ucf_hmdb_full/hmdb_test.txt: 360 clips",
    ]


def test_a_miniature_download_becomes_what_the_configs_read(tmp_path):
    splits, script = tmp_path / "splits", runpy.run_path(str(SCRIPT))
    splits.mkdir()
    train = "Basketball/a.avi 8\r\nBasketballDunk/x.avi 9\r\nDiving/b.avi 26\r\n"
    (splits / "trainlist01.txt").write_text(train)
    (splits / "testlist01.txt").write_text("RopeClimbing/c.avi\r\nSkyDiving/x.avi\r\n")
    hmdb = {"shoot_ball": "d.avi 1 \ne.avi 0 \n", "walk": "f.avi 2 \nx.avi 0 \n"}
    for name in script["TEN"] | script["TWELVE"]:
        (splits / f"{name}_test_split1.txt").write_text(hmdb.get(name, ""))
    videos = "ucf/Basketball/a ucf/Diving/b ucf/RopeClimbing/c hmdb/shoot_ball/d hmdb/shoot_ball/e"
    for video in videos.split():
        write_pan(tmp_path / f"{video}.avi", frames=2)
    assert "walk/f.avi" in prepare("ucf", "hmdb", "splits", cwd=tmp_path).stderr
    write_pan(tmp_path / "hmdb/walk/f.avi", frames=2)
    assert prepare("ucf", "hmdb", "splits", cwd=tmp_path).returncode == 0

    def labels(data):
        entries = list_entries(tmp_path / data)
        assert all(open_clip(entry.path).record.width == 340 for entry in entries)
        classes = source_classes(tmp_path / data, entries, {})
        numbers = class_numbers(tmp_path / data, entries, classes, {})
        return {entry.path.stem: number for entry, number in zip(entries, numbers, strict=True)}

    ten = load_config(CONFIGS / "ts_spcan_u2h.py", {})
    assert (labels(ten.source), labels(ten.target)) == ({"a": 0, "b": 1}, {"d": 0, "e": 0})
    full = load_config(CONFIGS / "ts_spcan_full_u2h.py", {})
    parts = full.source, full.target, full.test_data
    assert [labels(part) for part in parts] == [{"a": 9}, {"d": 9}, {"f": 11}]
    assert labels(load_config(CONFIGS / "ts_spcan_full_h2u.py", {}).test_data) == {"c": 0}


def test_the_digits_that_are_there_are_prepared(tmp_path):
    for name in ("usps", "usps.t"):
        (tmp_path / name).write_text("1 1:1\n2 2:1\n")
    command = [sys.executable, SCRIPT.with_name("digits.py"), "."]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0 and "preparing only usps" in done.stderr
    assert "blurred" in done.stderr  # It has hardly a white pixel.
    entries = list_entries(tmp_path / "data/digits/usps_subset.txt", "image")
    assert [entry.label for entry in entries] == [0, 1]


def test_the_unblurred_usps_is_preferred(tmp_path):
    top_row_white = " 1.0000" * 16 + " -1.0000" * 240
    rows = f"0.0000{top_row_white} \n7.0000{top_row_white} \n".encode()
    (tmp_path / "zip.train.gz").write_bytes(gzip.compress(rows))
    (tmp_path / "zip.test").write_bytes(rows)
    (tmp_path / "usps").write_text("1 1:1\n2 2:1\n")
    command = [sys.executable, SCRIPT.with_name("digits.py"), "."]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0 and "blurred" not in done.stderr
    entries = list_entries(tmp_path / "data/digits/usps.txt", "image")
    assert [entry.path.parent.name for entry in entries] == ["0", "7"]
    assert read_image(entries[1].path).mean((1, 2)).tolist() == [255] + [0] * 15
