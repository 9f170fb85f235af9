"""`quick` and `adapt` through the calls that users make."""

import csv
import json
import os
import shutil
from itertools import product

import cv2
import numpy as np
import pytest
from helpers import (
    TINY,
    TINY_FROZEN,
    make_pictures,
    records,
    train_recipe,
    train_tiny,
    write_blob,
    write_pan,
)

import tsda
from tsda.apis import training
from tsda.cli import main
from tsda.engine import features
from tsda.engine.loop import Loop

CANDIDATES = ["source_only", "aligned", "balanced", "skewed"]


def findings(model):
    return json.loads(model.with_name("findings.json").read_text())


def test_adapt_keeps_every_candidate_and_hands_over_the_guards_choice(adapted):
    metrics, chosen = tsda.test(adapted.parent), findings(adapted)["name"]
    assert list(metrics["candidates"]) == [*CANDIDATES, "fine_tuned"]
    assert adapted.read_bytes() == adapted.with_stem(chosen).read_bytes()
    assert metrics["top1"] == metrics["candidates"][chosen] and metrics["top1"]["fused"] == 100
    assert records(adapted)[-1]["css"] >= 4 and "target" in records(adapted)[-1]["losses"]
    assert f"The guard chose {chosen}" in adapted.with_name("train.log").read_text()


@pytest.mark.parametrize("name", ["fine_tuned", "source_only"])
def test_one_raw_video_at_a_time_gets_the_scores_of_test(adapted, scenes, tmp_path, name):
    tsda.test(
        "adapt",
        shutil.copy(adapted.with_stem(name), tmp_path),
        target=scenes[1],
        work_dir=tmp_path,
        cfg_options={"test.snippets": 2},
    )
    model = tsda.load(tmp_path / f"{name}.safetensors")
    for row in csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines()):
        gap = abs(float(row["fused:across"]) - float(row["fused:down"])) / 2.5
        prediction = model.predict(row["path"])
        assert prediction.label == row["fused"]
        assert prediction.confidence == pytest.approx(1 / (1 + np.exp(-gap)), abs=1e-3)


def test_adapt_resumes_exactly_and_never_sees_target_labels(adapted, scenes, tmp_path, monkeypatch):
    (tmp_path / "flat").mkdir()
    for n, video in enumerate(scenes[1].rglob("*.mkv")):
        shutil.copy(video, tmp_path / "flat" / f"{9 - n}.mkv")
    whole = Loop.run_epoch
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Loop, "run_epoch", lambda self, n, on: whole(self, n, on) if n < 3 else 1 / 0)
        train_recipe(scenes[0], tmp_path / "flat", tmp_path / "run")
    model = train_recipe(scenes[0], tmp_path / "flat", tmp_path / "run", resume=True)
    for name in ("model", "fine_tuned"):
        assert model.with_stem(name).read_bytes() == adapted.with_stem(name).read_bytes()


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

    assert (newly_encoded(), newly_encoded()) == (40, 0)
    assert newly_encoded(seed=1) == newly_encoded(**{"frozen.size": 48}) == 20  # Only RGB's change.
    cv2.imwrite(str(target / "down" / "d0" / "img_00003.jpg"), np.zeros((40, 56, 3), np.uint8))
    assert newly_encoded() == 1
    for file in (tmp_path / "cache").rglob("*.safetensors"):
        file.write_bytes(file.read_bytes()[:-4])
    assert newly_encoded() == 40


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


def test_the_user_is_told_when_adapting_looks_unsafe(scenes, tmp_path):
    for n in range(8):  # RGB says one class and flow the other, or the same, by turns.
        step, tint = [(2, 0), (0, 2)][n % 2], np.roll([1, 0.6, 0.3], n // 4)
        write_blob(tmp_path / "target" / f"{n}.mkv", *step, [5, n], tint)
    model = train_recipe(scenes[0], tmp_path / "target", tmp_path / "run")
    assert model.read_bytes() == model.with_stem("source_only").read_bytes()
    assert (
        "did not look safe, so the model is source-only" in model.with_name("train.log").read_text()
    )


@pytest.mark.parametrize("config", ["ts_spcan_small", "source_only_small"])
def test_the_papers_methods_end_with_a_verdict_too(config, domains, tmp_path):
    model = train_tiny(*domains, tmp_path, config)
    log = model.with_name("train.log").read_text().partition("Verdict: ")[2]
    assert all(part in log for part in ("The domains are", "RGB and flow agree", "collapsed"))
    assert findings(model)["name"] is None and not model.with_stem("source_only").exists()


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
    assert tsda.test("adapt")["candidates"]["fine_tuned"].keys() == {"rgb", "fused"}
    for name in ("checkpoint.pt", model.name):
        model.with_name(name).unlink()
    with pytest.raises(tsda.InputError, match=r"holds findings\.json and no checkpoint"):
        train_recipe(*scenes, "adapt")


def test_a_run_keeps_the_length_that_it_began_with(scenes, tmp_path, monkeypatch):
    options = TINY | TINY_FROZEN | {"epochs": 1, "gpu_epoch_size": 12}
    data = {"source": scenes[0], "target": scenes[1], "work_dir": tmp_path, "cfg_options": options}
    with monkeypatch.context() as patch:
        patch.setattr(training, "_sized_for_gpu", lambda *_: True)
        tsda.train(**data)
    assert records(tsda.train(**data, resume=True))[0]["steps"] == 3


def test_a_class_name_that_is_not_text_is_refused_at_once(tmp_path):
    source = make_pictures(tmp_path / "source", 1, 0, ("a", "b"))
    (source / "b").rename(source / os.fsdecode(b"caf\xe9"))
    with pytest.raises(tsda.InputError, match="not UTF-8"):
        train_recipe(source, source, tmp_path / "run")
