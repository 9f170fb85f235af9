import shutil

import pytest
from helpers import TINY_FROZEN, train_recipe, write_pan

import tsda
from tsda.cli import main


def check(source, target, **options):
    return tsda.check("quick", source=source, target=target, cfg_options=TINY_FROZEN | options)


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*.clip"))


def test_sound_data_passes_and_nothing_is_written(scenes, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TSDA_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    options = [f"{key}={value}" for key, value in TINY_FROZEN.items()]
    data = ["--source", str(scenes[0]), "--target", str(scenes[1])]
    assert main(["check", "quick", *data, "--cfg-options", *options]) == 0
    assert "4  across" in capsys.readouterr().out and not list(tmp_path.iterdir())


def test_every_fault_is_named_at_once(scenes, tmp_path):
    source, target = (shutil.copytree(own, tmp_path / own.name) for own in scenes)
    (target / "down").rename(target / "falling")
    whole = write_pan(source / "down" / "cut.mkv", frames=40).read_bytes()
    (source / "down" / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    (target / "across" / "empty.mp4").touch()
    write_pan(target / "across" / "still.mkv", frames=1)
    shutil.copy(source / "down" / "d0.mkv", target / "across" / "copy.mkv")
    shutil.copytree(source / "across", tmp_path / "held" / "across")
    for preset in ("fast", "reference"):
        video = write_pan(tmp_path / f"{preset}.mkv", seed=len(preset))
        main(
            [
                "extract-flow",
                str(video),
                str(target / "across"),
                "--preset",
                preset,
                "--short-side=40",
            ]
        )
    options = {"test_data": str(tmp_path / "held"), "frozen.pretrained": "absent.pth"}
    faults = "\n".join(check(source, target, **options).faults)
    for cause in (
        "cut.mkv: truncated",
        "empty.mp4: empty file",
        "still.mkv: too short",
        "\n  falling",
        "the target holds 1 of the source's clips",
        "the test set holds 4 of the source's clips",
        "preset: fast against reference",
        "no such file: absent.pth",
    ):
        assert cause in faults


def test_a_target_in_folders_by_date_is_no_fault(scenes, tmp_path):
    shutil.copytree(scenes[1] / "down", tmp_path / "2026-03-01")
    assert not check(scenes[0], tmp_path).faults


def test_the_disk_estimate_is_near_and_a_shortage_is_a_fault(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("TSDA_CACHE", str(tmp_path / "cache"))
    for n, video in enumerate(
        sorted((shared / "video" / "ucf_hmdb" / "hmdb").rglob("*.mp4"))[::19]
    ):
        folder = tmp_path / "in" / ("source/a", "source/b", "target")[n % 3]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(video, folder)
    data = tmp_path / "in" / "source", tmp_path / "in" / "target"
    line = next(f for f in check(*data, **{"extraction.size": 128}).facts if "cache" in f)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(1, 1, 1000))
        assert "1.0 kB free" in check(*data).faults[0]
    train_recipe(*data, tmp_path / "run", "quick", **{"extraction.size": 128})
    assert line.split()[3] == "MB"
    assert float(line.split()[2]) * 1e6 == pytest.approx(size(tmp_path / "cache"), rel=0.35)


def test_train_warns_of_shared_clips(scenes, tmp_path, capfd):
    train_recipe(scenes[0], scenes[0], tmp_path, "quick")
    assert "the target holds 8 of the source's clips" in capfd.readouterr().err
