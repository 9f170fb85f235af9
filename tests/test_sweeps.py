"""Every method on both kinds of data, and every config."""

import pytest
from helpers import CONFIGS, load_config, records, train_tiny

import tsda
from tsda import InputError
from tsda.engine.loop import Loop
from tsda.methods import METHODS, find_method

SMALL = sorted(path.stem for path in CONFIGS.glob("*_small.py"))


def test_the_small_configs_cover_every_method():
    kinds = [load_config(CONFIGS / f"{name}.py", {}).method["type"] for name in SMALL]
    assert sorted(kinds) == sorted(METHODS.module_dict) and len(kinds) == 13


# Each epoch's total loss, by stream. They change only when a method's arithmetic or draws do.
LOSSES = {
    "adabn_small": [0.6315, 0.4084, 0.307],
    "can_small": [1.4616, 1.2377, 1.1399],
    "catda_small": [5.6845, 8.7399, 8.1632],
    "dan_small": [1.5974, 1.1933, 1.0653],
    "dann_small": [1.3199, 1.1087, 1.0027],
    "ican_small": [1.4616, 1.2377, 1.1399],
    "jan_small": [0.977, 1.175, 1.0793],
    "mcc_small": [1.1294, 0.9018, 0.7819],
    "source_only_small": [0.6135, 0.4332, 0.312],
    "spcan_small": [1.4616, 1.3968, 1.2154],
    "ts_spcan_small": [1.5268, 1.5262, 1.4059, 1.3361, 1.2873, 1.2938],
    "vicatda_small": [3.8139, 5.2296, 5.0788],
    "vicatda_tdsr_small": [3.8139, 5.2296, 5.0788, 0.776, 0.6749],
}


@pytest.mark.parametrize("name", SMALL)
def test_a_short_run_has_its_pinned_losses(name, pictures, domains, tmp_path):
    """Flow differs a little from one make of processor to another, so most run on images."""
    data, tolerance = (domains, 0.05) if name == "ts_spcan_small" else (pictures, 0.005)
    log = records(train_tiny(*data, tmp_path, name))
    losses = [sum(record["losses"].values()) for record in log]
    assert losses == pytest.approx(LOSSES[name], abs=tolerance)


@pytest.mark.parametrize("name", SMALL)
def test_every_method_trains_on_videos_and_is_tested(name, domains, tmp_path):
    model = train_tiny(*domains, tmp_path, name, epochs=2, stage1=0.5)
    assert list(tsda.test(CONFIGS / f"{name}.py", model)["top1"]) == ["rgb", "flow", "fused"]
    assert {record["stream"] for record in records(model) if record["stage"] > 1} == {"rgb", "flow"}


def test_ts_spcan_refuses_images(pictures, tmp_path):
    with pytest.raises(InputError, match=r"needs two streams.*images have no flow"):
        train_tiny(*pictures, tmp_path)


def test_every_config_loads():
    paths = [path for path in CONFIGS.rglob("*.py") if path.parent.name != "_base_"]
    assert len(paths) == len({path.stem for path in paths}) == 86
    for path in paths:
        for kind in ("video", "image"):
            config = load_config(path, {}, kind)
            assert path.stem in ("quick", "adapt") or find_method(config.method)


@pytest.mark.parametrize(
    "path", sorted((CONFIGS / "ablations").glob("*.py")), ids=lambda path: path.stem
)
def test_every_ablation_trains(path, pictures, tmp_path):
    log = records(train_tiny(*pictures, tmp_path, f"ablations/{path.stem}"))
    assert bool(log[-1]["css"]) == (path.stem.startswith("s") and "no_css" not in path.stem)
    assert bool(log[-1]["dss"]) == (path.stem.startswith("s") and "no_dss" not in path.stem)


def test_the_papers_lengths():
    def stages(name, sources, targets):
        config = load_config(CONFIGS / f"{name}.py", {}, "image")
        return config.stages(config.epoch_samples(sources, targets))

    assert stages("office31/spcan_office31", 2817, 795) == (17, 17 + 70)
    assert stages("office31/ican_office31", 2817, 795) == (21, 21 + 85)
    assert stages("imageclef/spcan_imageclef", 600, 600) == (50, 250)
    assert stages("visda/spcan_visda", 152_397, 55_388) == (5, 25)


def test_tdsr_follows_vicatda_at_its_final_rate(pictures, tmp_path):
    options = {"epoch_size": "larger", "method.target_epochs": 2}
    log = records(
        train_tiny(*pictures[::-1], tmp_path, "office31/vicatda_tdsr_office31", **options)
    )
    assert [(r["stage"], r["steps"]) for r in log] == [(1, 2), (2, 2), (2, 2), (3, 2), (3, 2)]
    expected = [0.01 * (1 + 10 * p) ** -0.75 for p in (0, 1 / 3, 2 / 3, 1, 1)]
    assert [r["lr"] for r in log] == pytest.approx(expected)
    assert list(log[-1]["losses"]) == ["cluster"] and log[-1]["css"] == 8


@pytest.mark.parametrize(("name", "stop"), [("vicatda_tdsr", 5), ("ican", 3), ("vicatda", 2)])
def test_methods_with_state_or_draws_resume_exactly(pictures, tmp_path, monkeypatch, name, stop):
    def train(folder, resume=False):
        return train_tiny(*pictures, tmp_path / folder, f"{name}_small", resume, epoch_size=12)

    def interrupted(self, epoch, advance):
        if epoch == stop:
            raise KeyboardInterrupt
        return run_epoch(self, epoch, advance)

    run_epoch = Loop.run_epoch
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Loop, "run_epoch", interrupted)
        train("broken")
    assert train("broken", resume=True).read_bytes() == train("whole").read_bytes()


def test_the_top_level_and_options_win_over_a_block(tmp_path):
    child = tmp_path / "child.py"
    child.write_text(f"_base_ = [{str(CONFIGS / 'mcc_small.py')!r}]\noptimizer = dict(lr=0.5)\n")
    video, image = (load_config(child, {"image.optimizer.lr": 2}, k) for k in ("video", "image"))
    assert (video.optimizer.lr, video.optimizer.type, len(video.streams)) == (0.5, "sgd", 2)
    assert (image.optimizer.lr, image.optimizer.type, len(image.streams)) == (2, "nesterov", 1)
