"""The ridge, the self-training and the guard, on features whose truth is known."""

import numpy as np
import pytest
import torch
from helpers import texture
from sklearn import linear_model, metrics

from tsda.config import SelfTrainingConfig
from tsda.datasets.transforms import flip
from tsda.encoders.motion import WIDTH, MotionPatches
from tsda.evaluation.evidence import agreement, domain_gap, has_collapsed
from tsda.flow.stored import quantise
from tsda.recipes.guard import choose
from tsda.recipes.ridge import Ridge
from tsda.recipes.self_training import SelfTraining
from tsda.recipes.space import best_space

one_hot = torch.nn.functional.one_hot


def test_ridge_and_its_held_out_scores_are_scikit_learns():
    torch.manual_seed(0)
    x, y, w = torch.randn(14, 5), torch.randn(14, 3), torch.rand(14) + 0.5
    first, _ = Ridge.empty(5, 3, 0.3).fit(x[:8], y[:8], w[:8])
    _, fit = first.fit(x[8:], y[8:], w[8:])
    ones = np.c_[x, np.ones(14)]

    def theirs(rows):
        model = linear_model.Ridge(0.3, fit_intercept=False)
        return model.fit(ones[rows], y[rows], w[rows].numpy())

    solution = torch.vstack([fit.weight, fit.bias])
    np.testing.assert_allclose(solution, theirs(range(14)).coef_.T, atol=1e-4)
    for n in range(8, 14):
        without = theirs([row for row in range(14) if row != n]).predict(ones[[n]])
        np.testing.assert_allclose(fit.held_out[[n - 8]], without, atol=1e-4)


def adapt(counts, shift=1.0, noise=0.7, blind=(), sources=(30,) * 4, streams=("rgb", "flow")):
    """Gaussian classes. The target is moved towards class 0. A blind stream has no signal there."""
    torch.manual_seed(0)
    labels, truth = (torch.arange(4).repeat_interleave(torch.tensor(n)) for n in (sources, counts))
    source, target = {}, {}
    for name in streams:
        means = torch.randn(4, 24) * 0.6
        source[name] = means[labels] + noise * torch.randn(len(labels), 24)
        target[name] = means[truth] * (name not in blind) + noise * torch.randn(len(truth), 24)
        target[name] += shift * (means[0] - means.mean(0)) + 0.3 * torch.randn(24)
    fusion = {"rgb": 1, "flow": 1.5}
    wanted = one_hot(labels, 4).float()
    spaces = {name: best_space(source[name], wanted, target[name], 0) for name in streams}
    candidates = SelfTraining(spaces, wanted.any(0), fusion, SelfTrainingConfig()).candidates()

    def accuracy(own):
        logits = sum(fusion[name] * head(target[name]) for name, head in own.heads.items())
        return 100 * float((logits.argmax(1) == truth).float().mean())

    return choose(candidates, fusion, {name: name for name in streams}), {
        name: accuracy(own) for name, own in candidates.items()
    }


def test_a_shift_that_feeds_one_class_is_undone():
    choice, top1 = adapt([30] * 4, shift=1.5)
    assert choice.trusted and top1["source_only"] < 80 and top1[choice.name] > 97


@pytest.mark.parametrize("streams", [("rgb", "flow"), ("rgb",)])
@pytest.mark.parametrize("counts", [[60, 28, 13, 6], [0, 50, 50, 0]])
def test_uneven_classes_are_not_forced_even(counts, streams):
    choice, top1 = adapt(counts, shift=0.3, streams=streams)
    assert choice.name == "skewed" and top1["skewed"] >= top1["source_only"] - 1
    assert top1["skewed"] > top1["balanced"]


def test_a_target_of_one_class_keeps_the_source_only_model():
    choice, top1 = adapt([0, 80, 0, 0], shift=0)
    assert choice[::2] == ("source_only", False) and top1["source_only"] > 95 > top1["balanced"]


@pytest.mark.parametrize("blind", [("rgb", "flow"), ("rgb",)])
def test_streams_that_do_not_bear_each_other_out_are_not_learnt_from(blind):
    choice, _ = adapt([60] * 4, shift=0, blind=blind)
    assert not choice.trusted


def test_a_handful_of_clips_is_not_adapted_to():
    assert adapt([1, 0, 0, 0])[0].name == adapt([2, 2, 2, 1])[0].name == "source_only"


def test_a_class_without_source_clips_is_never_predicted():
    choice, top1 = adapt([30, 30, 0, 30], sources=(30, 30, 0, 30))
    assert top1[choice.name] > 97


def test_a_hundred_thousand_clips_need_no_matrix_of_all_pairs():
    _, top1 = adapt([25_000] * 4, streams=("rgb",))  # Such a matrix would take 40 GB.
    assert top1["balanced"] > 95


def test_the_evidence_on_worked_examples():
    first, second = torch.tensor([0, 0, 1, 1, 2, 2, 0, 1]), torch.tensor([0, 1, 1, 1, 2, 0, 0, 1])
    found, kappa = (
        agreement(one_hot(first), one_hot(second)),
        metrics.cohen_kappa_score(first, second),
    )
    assert found.exceeds_chance(kappa - 1e-4) and not found.exceeds_chance(kappa + 1e-4)
    assert has_collapsed(one_hot(torch.tensor([0] * 19 + [1]))) and not has_collapsed(
        one_hot(first)
    )
    source = torch.tensor([[0.0, 0], [4, 0]])
    assert domain_gap(source, torch.arange(2), torch.tensor([[2.0, 3]])) == pytest.approx(3 / 4)


def test_motion_features_ignore_place_mirroring_and_the_camera_but_not_direction():
    def stored(dx, dy, left, camera=0):
        flow = np.zeros((2, 128, 180), np.float32) + camera
        flow[:, 40:80, left : left + 20] += np.multiply.outer([dx, dy], 1 + texture(40, 20) / 255)
        planes = np.stack([quantise(plane, 20) for plane in flow])
        return torch.from_numpy(planes).repeat(1, 9, 1, 1)

    right = stored(2, 0, 40)
    clips = [right, flip(right, "flow"), stored(2, 0, 100), stored(2, 0, 40, 3), stored(0, 2, 40)]
    features = torch.nn.functional.normalize(
        MotionPatches(MotionPatches.Options())(clips)[:, :WIDTH]
    )
    *same, other = (features[1:] @ features[0]).tolist()
    assert min(same) > 0.97 and other < 0.8
    assert MotionPatches(MotionPatches.Options())([stored(0, 0, 0)]).isfinite().all()
