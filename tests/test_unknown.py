"""Clips of no class, and targets of several sites, through the calls that users make."""

import csv
import json
import shutil

import numpy as np
import pytest
from helpers import make_pictures, make_scenes, texture, train_recipe, write_blob, write_video
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import tsda
from tsda.cli import main
from tsda.evaluation.metrics import all_metrics, interval


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def write_still(folder):
    rng, picture = np.random.default_rng(0), texture(40, 56)
    noise = [rng.integers(-3, 4, picture.shape) for _ in range(10)]
    films = {
        "black": [0 * picture] * 10,
        "covered": [90 + own for own in noise],
        "frozen": [picture] * 10,
        "dimming": [picture // 2 + 40 - 2 * t for t in range(10)],
    }
    return [write_video(folder / f"{name}.mkv", own, (1, 0.6, 0.3)) for name, own in films.items()]


def test_a_blank_or_frozen_camera_is_unknown_unless_a_class_is_forced(adapted, scenes, tmp_path):
    write_still(tmp_path / "in")
    shutil.copy(scenes[1] / "down" / "d0.mkv", tmp_path / "in" / "real.mkv")
    command = ["predict", str(adapted), str(tmp_path / "in"), "--out", str(tmp_path / "out.csv")]
    assert main(command) == 0
    said = table(tmp_path / "out.csv")
    assert [row["label"] for row in said] == ["unknown"] * 4 + ["down"]
    assert main([*command, "--closed-set"]) == 0
    forced = table(tmp_path / "out.csv")
    assert [row["label"] for row in forced] == [row["nearest"] for row in said]
    assert {row["label"] for row in forced} <= {"across", "down"}


def test_a_blank_picture_is_unknown(pictures, tmp_path):
    model = tsda.load(train_recipe(*pictures, tmp_path))
    assert model.predict(np.full((40, 56, 3), (200, 120, 60), np.uint8)).is_unknown
    assert model.predict(np.array(Image.open(pictures[1] / "red" / "0.png"))).label == "red"


def test_a_class_in_which_nothing_moves_is_not_unknown(tmp_path):
    for seed, name in enumerate(("source", "target")):
        for n in range(6):
            write_blob(tmp_path / name / "moving" / f"{n}.mkv", 2, 0, [seed, n])
            write_blob(tmp_path / name / "still" / f"{n}.mkv", 0, 0, [seed, n, 1], (1, 0.6, 0.3))
    model = train_recipe(tmp_path / "source", tmp_path / "target", tmp_path / "run")
    assert tsda.load(model).predict(tmp_path / "target" / "still" / "0.mkv").label == "still"


def test_the_users_own_class_of_that_name_is_told_apart(tmp_path):
    source, target = (make_pictures(tmp_path / str(n), 6, n, ("a", "Unknown")) for n in (0, 1))
    model = tsda.load(train_recipe(source, target, tmp_path / "run"))
    theirs = model.predict(target / "Unknown" / "0.png")
    ours = model.predict(np.zeros((40, 56, 3), np.uint8))
    assert (theirs.label, theirs.is_unknown) == ("Unknown", False)
    assert (ours.label, ours.is_unknown) == ("(unknown)", True)


def test_test_takes_further_classes_and_keeps_top1(adapted, scenes, tmp_path, capsys):
    data = shutil.copytree(scenes[1], tmp_path / "data")
    write_still(data / "nothing")
    assert main(["test", str(adapted), "--target", str(data), "--work-dir", str(tmp_path)]) == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["clips"], metrics["unknown_clips"]) == (12, 4)
    assert metrics["top1"]["fused"] == metrics["hos"] == metrics["auroc"] == 100
    assert "HOS 100.0" in capsys.readouterr().out
    rows = table(tmp_path / "scores.csv")
    assert [float(row["unknown"]) > 0 for row in rows] == [r["label"] == "nothing" for r in rows]
    (data / "down").rename(data / "donw")
    with pytest.raises(tsda.InputError, match=r"(?s)not among across, down.*donw"):
        tsda.test(adapted, target=data, work_dir=tmp_path)


def test_the_metrics_on_a_worked_example():
    labels, said = np.array([0, 0, 1, 1, 2, 2]), np.eye(2)[[0, 0, 1, 0, 0, 1]]
    odds, confidence = np.array([-3, 1, -2, -1, 2, -1.5]), np.array([0.95, 0.95, 0.65, 0.65, 1, 1])
    metrics = all_metrics({"fused": said}, confidence, odds, labels, ["a", "b"])
    assert (metrics["top1"]["fused"], metrics["called_unknown"]) == (75, 25)
    assert (metrics["known_accuracy"], metrics["unknown_accuracy"], metrics["hos"]) == (50, 50, 50)
    assert metrics["auroc"] == pytest.approx(100 * roc_auc_score(labels == 2, odds)) == 75
    assert metrics["calibration_error"] == pytest.approx((0.05 + 0.15) / 2)


@pytest.mark.parametrize(("right", "clips"), [(0, 5), (7, 9), (48, 48), (700, 795)])
def test_an_interval_is_scipys(right, clips):
    theirs = binomtest(right, clips).proportion_ci(method="wilson")
    assert interval(100 * right / clips, clips) == pytest.approx(100 * np.array(theirs), abs=0.01)


def test_each_site_is_adapted_to_as_if_alone(scenes, tmp_path):
    dusk = make_scenes(tmp_path / "dusk", 5, 2, brightness=np.array([0.3, 0.9, 0.9]))
    alone = tsda.load(train_recipe(scenes[0], dusk, tmp_path / "alone"), "cpu", "fp32")
    both = train_recipe(scenes[0], [scenes[1], dusk], tmp_path / "both")
    assert (
        both.read_bytes() == train_recipe(scenes[0], [dusk, scenes[1]], tmp_path / "b").read_bytes()
    )
    theirs = tsda.load(both, "cpu", "fp32").predict_all(dusk).require_all()
    for one, other in zip(alone.predict_all(dusk).require_all(), theirs, strict=True):
        assert other.as_row() == pytest.approx(one.as_row(), abs=1e-3)
    verdict = both.with_name("train.log").read_text().partition("Verdict")[2]
    assert f"{dusk}, 10 clips" in verdict and f"{scenes[1]}, 12 clips" in verdict
    with pytest.raises(tsda.InputError, match="sites"):
        for own in (scenes[1], dusk):
            shutil.copytree(own, tmp_path / "pooled" / own.name)
        train_recipe(scenes[0], tmp_path / "pooled", tmp_path / "both", resume=True)


@pytest.mark.parametrize("pattern", ["*", "*/*"])
def test_what_a_shell_expands_is_one_site(scenes, tmp_path, pattern):
    cameras = [make_scenes(tmp_path / name, 2, seed) for seed, name in enumerate("ab", 2)]
    write_blob(cameras[0] / "slant" / "0.mkv", 2, 2, [7])
    expanded = [path for camera in cameras for path in camera.glob(pattern)]
    one, other = (
        train_recipe(scenes[0], own, tmp_path / str(len(own))) for own in (cameras, expanded)
    )
    assert one.read_bytes() == other.read_bytes()


def test_copies_of_a_file_change_nothing(adapted, scenes, tmp_path):
    copies = [shutil.copytree(own, tmp_path / own.name) for own in scenes]
    for folder in copies:
        for n in range(3):
            shutil.copy(folder / "down" / "d0.mkv", folder / "down" / f"copy{n}.mkv")
    assert train_recipe(*copies, tmp_path / "run").read_bytes() == adapted.read_bytes()


def test_the_verdict_names_small_and_missing_classes_and_the_unknown_share(scenes, tmp_path):
    source, target = (shutil.copytree(own, tmp_path / own.name) for own in scenes)
    write_blob(source / "slant" / "0.mkv", 2, 2, [7], (0.6, 0.3, 1))
    write_still(target)
    log = train_recipe(source, target, tmp_path / "run").with_name("train.log").read_text()
    for part in ("25% of the target looks like none", "slant (1)", "Never predicted there: slant"):
        assert part in log


@pytest.mark.parametrize("extra", ["down/d0.mkv", "down", "blank"])
def test_a_small_site_harms_neither_another_nor_later_clips(scenes, tmp_path, extra):
    small, later = make_scenes(tmp_path / "small", 3, 2), make_scenes(tmp_path / "later", 6, 3)
    write_still(small / "blank")
    for number, target in enumerate([[small / extra], [scenes[1], small / extra]]):
        model = train_recipe(scenes[0], target, tmp_path / str(number))
        metrics = tsda.test(model, target=[scenes[1], later])
        assert metrics["top1"]["fused"] == 100 and metrics["called_unknown"] < 10


def test_a_source_whose_classes_are_the_same_file_gets_a_verdict(scenes, tmp_path):
    for name in "ab":
        write_blob(tmp_path / "source" / name / "0.mkv", 2, 0, [0])
    model = train_recipe(tmp_path / "source", scenes[1], tmp_path / "run")
    assert "before you rely on it" in model.with_name("train.log").read_text()
