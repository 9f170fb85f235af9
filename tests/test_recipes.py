"""`quick` and `adapt` through the calls that users make."""

import csv
import json
import linecache
import os
import runpy
import shutil
from itertools import count, product

import cv2
import numpy as np
import pytest
from helpers import (
    TINY_FROZEN,
    make_pictures,
    train_recipe,
    train_tiny,
    write_blob,
    write_pan,
)
from safetensors.torch import load_file

import tsda
from tsda.cli import main
from tsda.datasets.cache import open_videos
from tsda.encoders import ENCODERS, features
from tsda.media.clip import WHOLE

CANDIDATES = ["source_only", "aligned"]


def findings(model):
    return json.loads(model.with_name("findings.json").read_text())


def test_every_candidate_is_kept_and_the_encoders_are_stored_once(adapted):
    metrics = tsda.test(adapted.parent)
    assert list(metrics["candidates"]) == CANDIDATES
    assert metrics["top1"]["fused"] == 100
    whole, heads = load_file(adapted), load_file(adapted.with_stem("aligned"))
    assert heads.keys() == {key for key in whole if ".encoder." not in key} != whole.keys()


def test_a_candidate_needs_its_own_runs_model_beside_it(adapted, scenes, tmp_path):
    other = train_recipe(*scenes, tmp_path / "other", seed=1)
    for folder in (tmp_path, other.parent):
        with pytest.raises(tsda.InputError, match="holds only a candidate's heads"):
            tsda.load(shutil.copy(adapted.with_stem("aligned"), folder))
    assert tsda.load(shutil.copy(adapted, tmp_path)).classes == ["across", "down"]


@pytest.mark.parametrize("name", ["model", "source_only"])
def test_one_raw_video_at_a_time_gets_the_scores_of_test(adapted, scenes, tmp_path, name):
    tsda.test(adapted.with_stem(name), target=scenes[1], work_dir=tmp_path)
    model = tsda.load(adapted.with_stem(name), "cpu", "fp32")
    for row in csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines()):
        gap = abs(float(row["fused:across"]) - float(row["fused:down"])) / 2.5
        prediction = model.predict(row["path"])
        assert prediction.label == row["fused"]
        assert prediction.confidence == pytest.approx(1 / (1 + np.exp(-gap)), abs=1e-3)


def test_a_recipe_never_sees_target_labels(adapted, scenes, tmp_path):
    (tmp_path / "flat").mkdir()
    for n, video in enumerate(scenes[1].rglob("*.mkv")):
        shutil.copy(video, tmp_path / "flat" / f"{9 - n}.mkv")
    model = train_recipe(scenes[0], tmp_path / "flat", tmp_path / "run")
    assert model.read_bytes() == adapted.read_bytes()


SECOND = {"type": "ImageModel", "backbone": "test_resnet", "size": 48, "pretrained": None}


def test_two_encoders_on_one_modality_are_members_by_name(scenes, tmp_path):
    options = {"encoders.larger": SECOND, "test.fusion.larger": 2}
    model = train_recipe(*scenes, tmp_path, **options)
    assert tsda.test(model)["fusion"] == {"rgb": 1, "flow": 1.5, "larger": 2}
    for row in csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()):
        rgb, flow, larger, fused = (float(v) for k, v in row.items() if k.endswith(":down"))
        assert fused == pytest.approx(rgb + 1.5 * flow + 2 * larger, abs=1e-3)
    prediction = tsda.load(model).predict(scenes[1] / "down" / "d0.mkv")
    assert list(prediction.streams) == ["rgb", "flow", "larger"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoders.label": SECOND}, "a column of this name"),
        ({"encoders.mine.type": "Absent"}, "'Absent' is not one of"),
        ({"encoders.mine": SECOND | {"sise": 3}}, "sise: unknown key"),
        ({"test.fusion.mien": 2}, "mien is not one of rgb, flow"),
        ({"method.type": "CoTraining", "epochs": 6}, "has no epochs, method"),
    ],
)
def test_mistakes_in_a_recipe_get_a_message(scenes, tmp_path, options, message):
    with pytest.raises(tsda.InputError, match=message):
        train_recipe(*scenes, tmp_path, **options)


def test_a_test_changes_only_the_weights_that_it_gives(scenes, tmp_path):
    model = train_recipe(*scenes, tmp_path, **{"encoders.more": SECOND, "test.fusion.more": 0.25})
    metrics = tsda.test("quick", model, cfg_options={"test.fusion.rgb": 2})
    assert metrics["fusion"] == {"rgb": 2, "flow": 1.5, "more": 0.25}


OWN = """
import torch
from tsda.encoders import ENCODERS, Encoder

@ENCODERS.register_module(name="own", force=True)
class Mean(Encoder):
    def __init__(self, options):
        super().__init__(options, "rgb", 16)
        self.first = self.tied = torch.nn.Linear(3, 3)

    @torch.no_grad()
    def forward(self, clips):
        return {}
"""


@pytest.fixture
def with_own(scenes, tmp_path, monkeypatch):
    """Trains with an encoder of the user's, whose file returns this."""
    monkeypatch.setitem(ENCODERS.module_dict, "own", None)
    runs = count()

    def train(result):
        (tmp_path / "own.py").write_text(OWN.format(result))
        linecache.checkcache()
        runpy.run_path(str(tmp_path / "own.py"), run_name="own")
        options = {"frozen": None, "encoders.mine.type": "own", "extraction.size": 40}
        folder = tmp_path / str(next(runs))
        return tsda.train(
            "quick", source=scenes[0], target=scenes[1], work_dir=folder, cfg_options=options
        )

    return train


def test_a_users_encoder_loads_by_its_name_and_is_never_stale(with_own):
    means = "torch.stack([clip.float().mean((0, 2, 3)) for clip in clips])"
    assert tsda.test(with_own(means))["top1"] == {"mine": 100, "fused": 100}
    assert tsda.test(with_own(f"0 * {means}"))["top1"]["mine"] == 50


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("torch.stack(clips)", "does not run"),
        ("[[1]] * len(clips)", "must return a tensor"),
        ("torch.zeros(len(clips), 2).log()", "features are not finite"),
    ],
)
def test_a_fault_in_a_users_encoder_is_named(with_own, result, message):
    with pytest.raises(tsda.InputError, match=message):
        with_own(result)


def test_frames_are_stored_as_large_as_the_encoders_read_them(scenes, tmp_path):
    options = {key: value for key, value in TINY_FROZEN.items() if key != "extraction.size"}
    few = {"source": scenes[0], "target": scenes[1] / "down" / "d0.mkv", "work_dir": tmp_path}
    model = tsda.train("quick", **few, cfg_options=options | {"frozen.size": 160})
    settings = tsda.load(model).card.extraction
    (clip,) = open_videos([(few["target"], WHOLE)], settings).values()
    assert [clip.read(name, [0])[0].shape[0] for name in ("rgb", "flow")] == [160, 128]


@pytest.mark.parametrize("name", ["quick", "adapt"])
def test_images(name, tmp_path):
    source, target = (make_pictures(tmp_path / str(seed), 6, seed) for seed in (0, 1))
    model = train_recipe(source, target, tmp_path / "run", name)
    assert tsda.test(model.parent)["top1"] == {"rgb": 100, "fused": 100}
    assert tsda.test(model)["model"] == str(model)
    assert tsda.load(model.parent).predict(target / "red" / "0.png").label == "red"


def test_quick_restores_what_is_missing_and_refuses_what_has_changed(scenes, tmp_path):
    model = train_recipe(*scenes, tmp_path, "quick")
    before = model.read_bytes()
    heads = model.with_stem("aligned").read_bytes()
    model.with_stem("aligned").unlink()
    train_recipe(*scenes, tmp_path, "quick", resume=True)
    assert model.with_stem("aligned").read_bytes() == heads
    for file in (model, tmp_path / "report.html"):
        file.unlink()
    with pytest.raises(tsda.InputError, match="holds a run"):
        train_recipe(*scenes, tmp_path, "quick")
    for key, value in {"frozen.size": 48, "test.fusion": {"rgb": 3, "flow": 1}}.items():
        with pytest.raises(tsda.InputError, match=f"cannot resume(.|\n)*{key}"):
            train_recipe(*scenes, tmp_path, "quick", resume=True, **{key: value})
    assert train_recipe(*scenes, tmp_path, "quick", resume=True).read_bytes() == before
    assert (tmp_path / "report.html").exists()
    with pytest.raises(tsda.InputError, match=r"frozen\.backbone"):
        train_recipe(*scenes, tmp_path / "b", "quick", **{"model.backbone": "resnet18"})


def test_features_are_computed_once_and_are_never_stale(scenes, tmp_path, monkeypatch):
    monkeypatch.setenv("TSDA_CACHE", str(tmp_path / "cache"))
    encoded, encode, runs = [], features.encode, iter(range(9))
    monkeypatch.setattr(features, "encode", lambda e, r, c: encoded.extend(c) or encode(e, r, c))
    target = tmp_path / "frames"
    main(["extract-flow", str(scenes[1]), str(target), "--layout=rawframes", "--short-side=40"])

    def newly_encoded(**options):
        encoded.clear()
        train_recipe(scenes[0], target, tmp_path / str(next(runs)), "quick", **options)
        return len(encoded)

    assert (newly_encoded(), newly_encoded()) == (60, 0)
    assert newly_encoded(seed=1) == newly_encoded(**{"frozen.size": 48}) == 20  # Only RGB's change.
    cv2.imwrite(str(target / "down" / "d0" / "img_00003.jpg"), np.zeros((40, 56, 3), np.uint8))
    assert newly_encoded() == 2  # For RGB and the glance.
    for file in (tmp_path / "cache").rglob("*.safetensors"):
        file.write_bytes(file.read_bytes()[:-4])
    assert newly_encoded() == 60


@pytest.mark.parametrize(
    ("write", "steps"),
    [
        (write_blob, [(1, 0), (-1, 0)]),
        (write_blob, [(1, 0), (3, 0)]),
        (write_pan, [(2, 0), (-2, 0)]),
    ],
)
def test_classes_that_differ_only_in_direction_speed_or_the_camera(tmp_path, write, steps):
    for d, k, n in product(range(2), range(2), range(8)):
        write(tmp_path / str(d) / str(k) / f"{n}.mkv", *steps[k], seed=[d, k, n])
    model = train_recipe(tmp_path / "0", tmp_path / "1", tmp_path / "run", "quick")
    assert tsda.test(model.parent)["top1"]["fused"] == 100


@pytest.mark.parametrize("options", [{}, {"encoders.larger": SECOND}])
def test_the_user_is_told_when_adapting_looks_unsafe(scenes, tmp_path, options):
    for n in range(8):  # RGB says one class and flow the other, or the same, by turns.
        step, tint = [(2, 0), (0, 2)][n % 2], np.roll([1, 0.6, 0.3], n // 4)
        write_blob(tmp_path / "target" / f"{n}.mkv", *step, [5, n], tint)
    model = train_recipe(scenes[0], tmp_path / "target", tmp_path / "run", **options)
    log = model.with_name("train.log").read_text()
    assert "RGB and flow agree hardly more than by chance" in log and "before you rely" in log


@pytest.mark.parametrize("config", ["ts_spcan_small", "source_only_small"])
def test_the_papers_methods_end_with_a_verdict_too(config, domains, tmp_path):
    model = train_tiny(*domains, tmp_path, config)
    log = model.with_name("train.log").read_text().partition("Verdict: ")[2]
    assert all(part in log for part in ("The domains are", "RGB and flow agree", "collapsed"))
    assert not findings(model)["sites"] and not model.with_stem("source_only").exists()


def test_frame_folders_of_other_tools_bring_their_size(scenes, tmp_path):
    main(
        [
            "extract-flow",
            str(scenes[0]),
            str(tmp_path / "a"),
            "--layout=rawframes",
            "--short-side=64",
        ]
    )
    for record in (tmp_path / "a").rglob("clip.json"):
        record.unlink()
    model = train_recipe(tmp_path / "a", scenes[1], tmp_path / "run", "quick")
    assert tsda.load(model).card.extraction.size == 64


def test_one_stream_in_a_folder_named_like_a_config(scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = train_recipe(*scenes, "adapt", **{"frozen.streams": ["rgb"]})
    assert tsda.test("adapt")["candidates"]["aligned"].keys() == {"rgb", "fused"}
    for name in ("checkpoint.pt", model.name):
        model.with_name(name).unlink()
    with pytest.raises(tsda.InputError, match=r"holds findings\.json and no checkpoint"):
        train_recipe(*scenes, "adapt")


def test_a_class_name_that_is_not_text_is_refused_at_once(tmp_path):
    source = make_pictures(tmp_path / "source", 1, 0, ("a", "b"))
    (source / "b").rename(source / os.fsdecode(b"caf\xe9"))
    with pytest.raises(tsda.InputError, match="not UTF-8"):
        train_recipe(source, source, tmp_path / "run")
