"""Commands drop no argument, overwrite nothing of the user's, and say what flatters a score."""

import json
import shutil
from pathlib import Path

import cv2
import pytest
from helpers import TINY_FROZEN, texture, train_recipe, write_pan

import tsda
from tsda.cli import main


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def called(monkeypatch):
    """The arguments with which a command line calls the API."""

    class Called(Exception):
        pass

    def spy(**options):
        raise Called(tuple(options[key] for key in ("config", "model") if key in options), options)

    def run(line):
        monkeypatch.setitem(vars(tsda), line.split()[0], spy)
        with pytest.raises(Called) as raised:
            main(line.split())
        return raised.value.args

    Path("run").mkdir()
    Path("run/config.py").touch()
    return run


@pytest.mark.parametrize(
    ("line", "config"),
    [
        ("train --source a --source b --target t", "adapt"),
        ("check --source a b --target t", "adapt"),
        ("train --source a b quick --target t", "quick"),
        ("train --source a b --target t mine.py", "mine.py"),
        ("train --target t --source a b run --resume", "run"),
    ],
)
def test_every_path_is_passed_on(called, line, config):
    words, options = called(line)
    assert (words, options["source"], options["target"]) == ((config,), ["a", "b"], ["t"])


@pytest.mark.parametrize(
    "line",
    [
        "test run --target t u m.safetensors",
        "test --target t u run m.safetensors",
        "test --target t run --target u --work-dir w m.safetensors",
    ],
)
def test_a_model_may_follow_the_data(called, line):
    words, options = called(line)
    assert (words, options["target"]) == (("run", "m.safetensors"), ["t", "u"])


def test_no_repeated_option_is_dropped_silently(called, capsys):
    _, options = called("train --cfg-options a=1 c=1 --cfg-options b=2 c=2")
    assert options["cfg_options"] == {"a": 1, "b": 2, "c": 2}
    assert "c=2 replaces c=1" in capsys.readouterr().err
    for line in ("train --seed 0 --seed 1", "predict m a --out a.csv --out b.json"):
        with pytest.raises(SystemExit):
            main(line.split())
        assert "takes one value" in capsys.readouterr().err
    Path("quick").mkdir()
    assert main(["train", "--source", "slow", "quick"]) == 1
    assert "both a config and a folder" in capsys.readouterr().err


def forget(cache):
    """As if an earlier version had written the outputs."""
    shutil.rmtree(cache / "outputs")


@pytest.mark.parametrize("name", ["labels.csv", "labels.json"])
def test_predict_replaces_only_its_own_output(adapted, scenes, cache, capsys, name):
    out, clip = Path(name), scenes[1] / "down/d0.mkv"
    command = ["predict", str(adapted), str(clip), "--out", name]
    assert main(command) == 0
    forget(cache)
    assert main(command) == 0
    own = out.read_bytes()

    def is_kept(content):
        out.write_bytes(content)
        refused = main(["predict", "no model is opened", *command[2:]]) == 1
        return refused and "would overwrite" in capsys.readouterr().err

    assert not is_kept(own) and is_kept(own.replace(b"d0", b"d1"))
    forget(cache)
    assert is_kept(b"path,label\na.mp4,run\n") and is_kept(own.replace(b"down", b"across"))
    assert is_kept(own.replace(b"flow_confidence", b"notes"))


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_show_flow_replaces_only_its_own_picture(cache, name):
    write_pan(Path("a.mkv"))
    command = ["show-flow", "a.mkv", "--short-side=40", "--frames=1", "--out", name]
    assert main(command) == 0
    forget(cache)
    assert main(command) == 0
    forget(cache)
    cv2.imwrite(name, texture(64, 240))
    assert main(command) == 1


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("export MODEL --out mine/m.onnx", "m.onnx"),
        ("test MODEL --work-dir mine", "scores.csv"),
        ("test MODEL --work-dir mine", "metrics.json"),
        ("train quick --work-dir mine", "records.jsonl"),
        ("train quick --work-dir mine", "metrics.json"),
    ],
)
def test_a_users_file_stops_the_work(adapted, capsys, command, name):
    Path("mine").mkdir()
    Path("mine", name).write_text('{"mine": 1}')
    assert main([str(adapted) if word == "MODEL" else word for word in command.split()]) == 1
    assert f"would overwrite {Path('mine', name)}" in capsys.readouterr().err


def test_a_score_on_source_clips_says_so(adapted, scenes, cache, capsys):
    Path("run").mkdir()
    for name in ("config.py", "model.safetensors", "findings.json", "trained_on.json"):
        shutil.copy(adapted.with_name(name), "run")
    for side, name, clip in ((0, "seen", "d0.mkv"), (1, "new", "d1.mkv")):
        Path(name, "down").mkdir(parents=True)
        shutil.copy(scenes[side] / "down" / clip, Path(name, "down"))
    assert main(["test", "run", "--target", "seen", "new"]) == 0
    line = "1 of these 2 clips were trained on"
    assert line in capsys.readouterr().out and line in Path("run/report.html").read_text()
    assert json.loads(Path("run/metrics.json").read_text())["trained_on"] == 1
    forget(cache)
    Path("run/trained_on.json").unlink()
    assert tsda.test("run", target="seen")["trained_on"] is None
    metrics = tsda.test("run", target="new", work_dir="results")
    assert Path(metrics["model"]) == Path("run/model.safetensors")
    assert Path("results/scores.csv").exists()


def test_a_slip_fails_check_and_stops_train(scenes):
    shutil.copytree(scenes[0], "source")
    write_pan(Path("source/down./x.mkv"))
    faults = tsda.check("quick", source="source", target=scenes[1], cfg_options=TINY_FROZEN).faults
    assert len(faults) == 1 and "'down.' (1) for 'down' (4)" in faults[0]
    with pytest.raises(tsda.InputError, match="likely slips"):
        train_recipe("source", scenes[1], "run", "quick")
