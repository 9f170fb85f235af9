import csv
import json
import shutil

import pytest
import torch
from filelock import FileLock
from helpers import CONFIGS, TINY, load_config, records, train_tiny
from safetensors.torch import load_file, save_file

import tsda
from tsda import InputError
from tsda.apis.extraction import extract_flow
from tsda.cli import main
from tsda.engine.loop import Loop
from tsda.media.store import Extraction
from tsda.models.model_file import load_model

SMALL = CONFIGS / "ts_spcan_small.py"


@pytest.fixture(scope="module")
def run(domains, tmp_path_factory):
    """The model file of a finished TS-SPCAN run. Tests must not change its weights."""
    return train_tiny(*domains, tmp_path_factory.mktemp("run"))


def test_stage_lengths():
    for epochs, stages in [(250, (50, 250)), (2, (1, 2)), (None, (17, 87))]:
        assert load_config(CONFIGS / "can_u2h.py", {"epochs": epochs}).stages(2817) == stages
    small = load_config(SMALL, {})
    assert [small.stages(n) for n in (48, 149, 314, 9000)] == [(14, 41), (4, 12), (2, 6), (2, 6)]


@pytest.mark.parametrize(
    ("name", "losses", "lambdas_move", "selected"),
    [
        ("tsn", ["class"], False, (0, 0)),
        ("dann", ["class", "domain"], False, (0, 0)),
        ("can", ["class", "domain"], True, (0, 0)),
        ("spcan", ["class", "domain"], True, (3, 3)),
        ("ts_spcan", ["class", "domain"], True, (3, 6)),  # RGB's teacher is an epoch ahead.
    ],
)
def test_each_row_of_the_papers_table_trains(
    domains, tmp_path, name, losses, lambdas_move, selected
):
    log = records(train_tiny(*domains, tmp_path, f"{name}_u2h", epochs=2))
    order = [(r["stage"], r["stream"]) for r in log]
    assert order == [(1, "flow"), (1, "rgb"), (2, "flow"), (2, "rgb")]
    assert list(log[-1]["losses"]) == losses
    assert (log[1]["method"] != log[3]["method"]) == lambdas_move
    assert [(r["css"], r["dss"]) for r in log] == [(n, n) for n in (0, 0, *selected)]
    assert sum(log[-1]["class_shares"].values()) == pytest.approx(int(any(selected)))


def test_the_commands_train_and_test_from_raw_videos(run, domains, tmp_path, capsys):
    source, target = map(str, domains)
    pairs = [f"{key}={value}" for key, value in TINY.items()]
    common = [str(SMALL), "--work-dir", str(tmp_path)]
    data = ["--source", source, "--target", target]
    assert main(["train", *common, *data, "--cfg-options", *pairs]) == 0
    assert main(["test", *common, "--cfg-options", "test.crops=10"]) == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["clips"] == 6
    assert metrics["top1"] == pytest.approx(metrics["mean_class"])
    row = ["top-1", *(f"{metrics['top1'][name]:.1f}" for name in ("rgb", "flow", "fused"))]
    assert row in [line.split()[:4] for line in capsys.readouterr().out.splitlines()]
    assert (tmp_path / run.name).read_bytes() == run.read_bytes()
    assert load_config(tmp_path / "config.py", {}).epochs == 3
    assert "CSS" in (tmp_path / "train.log").read_text()


def test_target_labels_and_folders_change_nothing(run, domains, tmp_path):
    source, target = domains
    (tmp_path / "flat").mkdir()
    lines = []
    for number, video in enumerate(sorted(target.rglob("*.mkv"), reverse=True)):
        shutil.copy(video, tmp_path / "flat" / f"{number}.mkv")
        lines.append(f"flat/{number}.mkv {7 * number}\n")
    (tmp_path / "wrong.txt").write_text("".join(lines))
    for name in ("flat", "wrong.txt"):
        model = train_tiny(source, tmp_path / name, tmp_path / f"run-{name}")
        assert model.read_bytes() == run.read_bytes()


def test_storage_and_loader_processes_change_nothing(run, domains, tmp_path):
    settings = Extraction(size=40, fps=25)
    extract_flow(domains[0], tmp_path / "source", settings, "packed")
    extract_flow(domains[1], tmp_path / "target", settings, "rawframes")
    options = {"workers": 1, "extraction.size": 99}  # The clips' own settings win.
    model = train_tiny(tmp_path / "source", tmp_path / "target", tmp_path / "run", **options)
    assert model.read_bytes() == run.read_bytes()


def test_the_seed_matters(run, domains, tmp_path):
    assert train_tiny(*domains, tmp_path, seed=1).read_bytes() != run.read_bytes()


def test_rgb_is_taught_by_the_updated_flow_stream(domains, tmp_path, monkeypatch):
    scored, score = [], Loop._score

    def spy(self, stream):
        scored.append((stream.modality, len(stream.accuracies)))
        return score(self, stream)

    monkeypatch.setattr(Loop, "_score", spy)
    train_tiny(*domains, tmp_path)
    assert scored == [("rgb", 1), ("flow", 2), ("rgb", 2), ("flow", 3)]


@pytest.mark.parametrize("stop", [(1, "rgb"), (2, "flow"), (3, "rgb")])
def test_a_resumed_run_is_the_unbroken_one(run, domains, tmp_path, monkeypatch, stop):
    train = Loop._train

    def interrupted(self, stream, selection, epoch, advance):
        if (epoch, stream.modality) == stop:
            raise KeyboardInterrupt
        return train(self, stream, selection, epoch, advance)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Loop, "_train", interrupted)
        train_tiny(*domains, tmp_path)
    model = train_tiny(*domains, tmp_path, resume=True)
    assert model.read_bytes() == run.read_bytes() and records(model) == records(run)
    said = "starting afresh" if stop[0] == 1 else f"Resuming after epoch {stop[0] - 1}"
    assert said in (tmp_path / "train.log").read_text()


def test_a_run_is_never_overwritten_or_resumed_under_changes(run, domains, tmp_path):
    folder = shutil.copytree(run.parent, tmp_path / "run")
    with pytest.raises(InputError, match="holds a run"):
        train_tiny(*domains, folder)
    with pytest.raises(InputError, match=r"optimizer\.lr: 0\.5 against"):
        train_tiny(*domains, folder, resume=True, **{"optimizer.lr": 0.5})
    with pytest.raises(InputError, match=r"target: 3 clips .* against 6 clips"):
        train_tiny(domains[0], domains[1] / "down", folder, resume=True)
    (folder / run.name).unlink()
    assert train_tiny(*domains, folder, resume=True).read_bytes() == run.read_bytes()


def test_a_users_config_in_the_work_folder_is_kept(domains, tmp_path):
    (tmp_path / "config.py").write_text("mine = 1")
    with pytest.raises(InputError, match="would overwrite"):
        train_tiny(*domains, tmp_path)


def test_the_saved_config_repeats_the_run(run, tmp_path):
    again = tsda.train(run.with_name("config.py"), work_dir=tmp_path)
    assert again.read_bytes() == run.read_bytes()


def test_a_diverging_run_stops_and_names_the_term(domains, tmp_path):
    with pytest.raises(
        InputError, match=r"loss of the flow stream is (nan|inf) at step 2 of epoch 1"
    ):
        train_tiny(*domains, tmp_path, **{"optimizer.lr": 1e30})
    assert not (tmp_path / "checkpoint.pt").exists()


def test_bf16_follows_fp32(run, domains, tmp_path):
    model = train_tiny(*domains, tmp_path, precision="bf16", epochs=2)
    assert records(model)[0]["losses"] == pytest.approx(records(run)[0]["losses"], abs=0.05)
    assert all(t.dtype != torch.bfloat16 for t in load_file(model).values())


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("epoch=3", "epoch: unknown key"),
        ("optimizer.rate=1", "optimizer.rate: unknown key"),
        ("method.alfa=1", "alfa: unknown key"),
        ("method.type=GAN", "not one of"),
        ("batch_size=7", "multiple of 2"),
        ("inputs.crop=999", "larger than"),
        ("data_root=elsewhere", "data_root: unknown key"),
        ("_root=elsewhere", "_root: unknown key"),
        ("device=tpu", "this machine has cpu"),
        ("target=", "target: String should have at least 1"),
        ("model.backbone=pit_ti_224", "four feature stages"),
        ("model.backbone=coat_lite_tiny", "four feature stages"),
        ("model.backbone=mobileone_s0", "on flow does not run"),
        ("video.epochs=3", "video must be a dict, without"),
        ("source=nowhere", "nowhere: no such file"),
    ],
)
def test_config_mistakes_get_a_message(domains, tmp_path, capsys, option, message):
    options = [
        f"source={domains[0]}",
        f"target={domains[1]}",
        "model.pretrained=None",
        "epochs=1",
        option,
    ]
    assert main(["train", str(SMALL), "--work-dir", str(tmp_path), "--cfg-options", *options]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_bad_video_stops_training_by_name(domains, tmp_path):
    target = shutil.copytree(domains[1], tmp_path / "target")
    (target / "bad.mp4").touch()
    with pytest.raises(InputError, match=r"bad\.mp4: empty"):
        train_tiny(domains[0], target, tmp_path / "run")


def test_scores_are_per_clip_and_names_stay_text(run, domains, tmp_path):
    shutil.copytree(domains[1] / "down", tmp_path / "=part" / "Falling")
    tables = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        for name, data in (("all", domains[1]), ("part", "=part")):
            options = {"rename_classes.Falling": "down"}
            tsda.test(SMALL, run, target=data, work_dir=name, cfg_options=options)
            tables[name] = list(csv.DictReader((tmp_path / name / "scores.csv").open()))
    assert tables["part"][0]["path"] == "'=part/Falling/d0.mkv"
    for alone, among in zip(tables["part"], tables["all"][3:], strict=True):
        rgb, flow, fused = (float(alone[f"{name}:down"]) for name in ("rgb", "flow", "fused"))
        assert alone["label"] == "down"
        assert fused == pytest.approx(rgb + 1.5 * flow, abs=1e-4)
        assert fused == pytest.approx(float(among["fused:down"]), abs=1e-3)


def test_the_model_file_describes_itself(run, tmp_path):
    card = load_model(run).card
    assert (card.classes, card.extraction.size, card.members["rgb"].inputs.crop) == (
        ["across", "down"],
        40,
        32,
    )
    for metadata, message in [({"tsda": '{"format": 99}'}, "newer tsda"), ({}, "not written by")]:
        save_file(load_file(run), tmp_path / "other.safetensors", metadata or None)
        with pytest.raises(InputError, match=message):
            load_model(tmp_path / "other.safetensors")
    (tmp_path / "cut.safetensors").write_bytes(run.read_bytes()[:9999])
    with pytest.raises(InputError, match="not a whole model file"):
        load_model(tmp_path / "cut.safetensors")


def test_a_run_on_another_target_is_not_tested_on_the_configs_data(domains, tmp_path):
    config = tmp_path / "mine.py"
    config.write_text(f"_base_ = [{str(SMALL)!r}]\ntest_data = {str(domains[0])!r}\n")
    tsda.train(config, source=domains[0], target=domains[1], work_dir=tmp_path, cfg_options=TINY)
    assert tsda.test(config, work_dir=tmp_path)["data"] == str(domains[1])


def test_two_runs_cannot_share_a_folder(domains, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="in use by another run"):
        train_tiny(*domains, tmp_path)


def test_weights_that_diverge_in_the_last_step_are_not_saved(domains, tmp_path):
    options = {"optimizer.lr": 1e38, "optimizer.head_factor": 100, "epochs": 1, "batch_size": 16}
    with pytest.raises(InputError, match="has diverged"):
        train_tiny(*domains, tmp_path, **options)
    assert not list(tmp_path.glob("checkpoint*")) and not list(tmp_path.glob("model*"))


def test_a_model_is_tested_on_its_own_target_and_in_its_own_folder(
    run, domains, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    moved = shutil.copytree(run.parent, tmp_path / "moved")
    paper = str(CONFIGS / "ts_spcan_u2h.py")
    for arguments in (
        [paper, "moved/model.safetensors"],
        [paper, "--work-dir", "moved", "moved/model.safetensors"],
        ["moved/config.py"],
    ):
        assert main(["test", *arguments]) == 0
        assert json.loads((moved / "metrics.json").read_text())["data"] == str(domains[1])
        (moved / "metrics.json").unlink()
    assert list(tmp_path.iterdir()) == [moved]
    with pytest.raises(InputError, match=r"inputs\.crop is fixed at 32"):
        tsda.test(moved / "config.py", cfg_options={"inputs.crop": 36})
    with pytest.raises(InputError, match=r"extraction\.bound is fixed at 20.*32"):
        tsda.test(moved / "config.py", cfg_options={"extraction.bound": 32})


def test_a_run_keeps_the_length_that_it_began_with(domains, tmp_path):
    """As one that began on a GPU, and is resumed on a CPU."""
    train_tiny(*domains, tmp_path, epochs=1, epoch_size=12, gpu_epoch_size=12)
    model = train_tiny(*domains, tmp_path, resume=True, epochs=1, gpu_epoch_size=12)
    assert records(model)[0]["steps"] == 3
