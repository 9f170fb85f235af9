"""The ridge, the self-training and the guard, on features whose truth is known."""

from typing import NamedTuple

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
from tsda.recipes.adaptation import adapt
from tsda.recipes.census import take_census
from tsda.recipes.ridge import Extension, ridge
from tsda.recipes.scenes import copy_weights, find_scenes
from tsda.recipes.source import Clips, Source

one_hot = torch.nn.functional.one_hot
FUSION = {"rgb": 1, "flow": 1.5}


@pytest.mark.parametrize("width", [5, 40])
def test_ridge_and_its_held_out_scores_are_scikit_learns(width):
    torch.manual_seed(0)
    x, y, w = torch.randn(32, width), torch.randn(32, 3), torch.rand(32) + 0.5
    scene = torch.tensor([0, 0, 0, 1, 1, 2, 3, 3, 4, 5, 6, 6, 6, 7, 8, 9])
    scenes = find_scenes(torch.randn(10, 100)[scene] + 0.1 * torch.randn(16, 100))
    first = ridge(x[:16], y[:16], w[:16], 0.3, scenes)
    solution, held_out = Extension(first, x[16:], scenes).fit(y[16:], w[16:])

    def theirs(rows):
        return linear_model.Ridge(0.3, fit_intercept=False).fit(x[rows], y[rows], w[rows].numpy())

    np.testing.assert_allclose(solution, theirs(range(32)).coef_.T, atol=1e-3)
    for n in range(16):
        others = [row for row in range(16) if scene[row] != scene[n]]
        alone = theirs(others).predict(x[[n]])
        both = theirs([*range(16), *(16 + row for row in others)]).predict(x[[16 + n]])
        np.testing.assert_allclose(first.held_out[[n]], alone, atol=2e-3)
        np.testing.assert_allclose(held_out[[n]], both, atol=2e-3)


class World:
    """Gaussian classes. A target is moved towards class 0. A blind stream has no signal there."""

    def __init__(self, sources=(30,) * 4, streams=("rgb", "flow"), width=24, noise=0.7):
        torch.manual_seed(0)
        self.classes, self.noise = len(sources), noise
        self.means = {name: torch.randn(len(sources) + 2, width) * 0.6 for name in streams}
        clips, labels = self.clips(sources, moved=False)
        self.source = Source(clips, labels, self.classes, dict.fromkeys(streams, 0))

    def clips(self, counts, shift=0.0, blind=(), moved=True):
        """Counts past the source's classes are of unknown ones."""
        truth = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
        features = {}
        for name, means in self.means.items():
            rows = means[truth] * (name not in blind)
            rows = rows + self.noise * torch.randn_like(rows) + shift * (means[0] - means.mean(0))
            features[name] = rows + moved * 0.3 * torch.randn_like(means[0])
        glances = torch.cat([torch.randn(len(truth), 64), torch.full((len(truth), 1), 30)], 1)
        return Clips(features, glances), truth

    def outcome(self, clips, truth):
        fusion = {name: FUSION[name] for name in self.means}
        made = adapt(self.source, [clips], fusion, SelfTrainingConfig())
        known, site = truth < self.classes, torch.zeros_like(truth)

        def logits(heads):
            return sum(fusion[n] * head(clips.features[n], site) for n, head in heads.items())

        def top1(heads):
            return 100 * float((logits(heads).argmax(1) == truth)[known].float().mean())

        odds = sum(own(clips.features[n], site) for n, own in made.screens.items()).amax(1)
        before = top1(made.candidates["source_only"])
        return Outcome(before, top1(made.heads), made.grounds[0], odds < 0)


class Outcome(NamedTuple):
    before: float
    after: float
    grounds: object
    unknown: torch.Tensor


def outcome(counts, shift=0.0, blind=(), **world):
    world = World(**world)
    return world.outcome(*world.clips(counts, shift, blind))


def test_a_shift_that_feeds_one_class_is_undone():
    found = outcome([30] * 4, shift=1.5)
    assert found.before < 85 and found.after > 97 and found.unknown.float().mean() < 0.05


@pytest.mark.parametrize("streams", [("rgb", "flow"), ("rgb",)])
@pytest.mark.parametrize("counts", [[60, 28, 13, 6], [0, 50, 50, 0], [0, 80, 0, 0]])
def test_uneven_classes_are_counted_and_not_forced_even(counts, streams):
    world = World(streams=streams)
    clips, truth = world.clips(counts, shift=0.3)
    found, spaces = world.outcome(clips, truth), world.source.spaces
    assert found.after >= found.before - 1
    placed = {name: space.place(clips.features[name]) for name, space in spaces.items()}
    shares = take_census(spaces, placed, torch.ones(len(truth))).shares
    assert shares.tolist() == pytest.approx([n / sum(counts) for n in counts], abs=0.06)


def test_a_target_that_shows_no_class_is_not_learnt_from():
    assert outcome([60] * 4, blind=("rgb", "flow")).grounds.strength < 0.1


def test_a_blind_stream_is_noticed_and_does_no_harm():
    found = outcome([60] * 4, blind=("rgb",))
    assert found.after >= found.before and found.grounds.clarity < 0.5


@pytest.mark.parametrize("counts", [[1, 0, 0, 0], [2, 2, 2, 1]])
def test_a_handful_of_clips_moves_the_model_little(counts):
    found = outcome(counts)
    assert found.grounds.strength < 0.5 and found.after >= found.before


def test_a_class_without_source_clips_is_never_predicted():
    assert outcome([30, 30, 0, 30], sources=(30, 30, 0, 30)).after > 97


def test_a_class_of_one_source_clip_is_found():
    assert outcome([30] * 4, sources=(30, 30, 1, 30)).after > 95


def test_two_hundred_classes_are_adapted_to():
    found = outcome([10] * 200, shift=1, sources=(10,) * 200, width=128, streams=("rgb",))
    assert found.grounds.strength > 0.8 and found.after >= max(found.before, 99)


def test_clips_of_no_class_are_found_and_do_no_harm():
    world = World(width=96)
    clips, truth = world.clips([30, 30, 30, 30, 30, 30], shift=0.3)
    found = world.outcome(clips, truth)
    assert found.after > 98
    assert found.unknown[truth >= 4].float().mean() > 0.9
    assert found.unknown[truth < 4].float().mean() < 0.05


def test_clips_from_another_place_stay_out_of_the_centre():
    world = World(noise=1.2)
    clips, truth = world.clips([12, 12, 12, 12, 24], shift=0.5)
    alone = world.outcome(clips.take(truth < 4), truth[truth < 4])
    for name, rows in clips.features.items():
        rows[truth == 4] += 6 * (world.means[name][1] - world.means[name][0])
    assert world.outcome(clips, truth).after >= alone.after - 100 / 48 - 0.01


def test_a_site_of_one_class_is_not_learnt_from():
    assert outcome([80, 0], sources=(30, 30), shift=0.3).grounds.strength < 0.1


def test_two_classes_that_are_fainter_than_in_the_source_are_not_unknown():
    world = World(sources=(30, 30), noise=0.3)
    world.means = {name: 0.6 * means for name, means in world.means.items()}
    world.noise = 0.6
    found = world.outcome(*world.clips([60, 60], shift=0.3))
    assert found.after > 95 and found.unknown.float().mean() < 0.06


@pytest.mark.parametrize("classes", [2, 3, 8])
def test_a_target_that_is_noisier_than_the_source_is_not_unknown(classes):
    world = World(sources=(30,) * classes, noise=0.3)
    world.noise = 1
    found = world.outcome(*world.clips([60] * classes, shift=0.3))
    assert found.after > 90 and found.unknown.float().mean() < 0.06


def test_copies_count_once_and_do_not_vouch_for_each_other():
    world = World(noise=1.5)
    clips, truth = world.clips([12] * 4, shift=0.5)
    thrice = torch.arange(48).repeat(3)
    copies = clips.take(thrice)
    weights = copy_weights(copies.scenes(), copies.features.values())
    assert weights.tolist() == pytest.approx([1 / 3] * 144)
    once, again = world.outcome(clips, truth), world.outcome(copies, truth[thrice])
    assert once.after < 100 and again.after == pytest.approx(once.after, abs=100 / 48 + 0.01)
    assert again.grounds.plenty == pytest.approx(once.grounds.plenty, abs=0.01)


def test_an_encoder_that_only_knows_the_scenes_is_not_trusted():
    torch.manual_seed(0)
    scene = torch.arange(12).repeat_interleave(8)
    features = {"rgb": torch.randn(12, 64)[scene] + 0.1 * torch.randn(96, 64)}
    features["flow"] = torch.randn(4, 64)[scene % 4] * 0.4 + torch.randn(96, 64)
    glances = torch.randn(12, 65)[scene] + 0.1 * torch.randn(96, 65)

    def skills(glances):
        source = Source(Clips(features, glances), scene % 4, 4, {"rgb": 0, "flow": 0})
        return source.spaces["rgb"].skill / source.spaces["flow"].skill

    assert skills(None) > 1 > 0.3 > skills(glances)


def test_a_hundred_thousand_clips_need_no_matrix_of_all_pairs():
    world = World(streams=("rgb",))
    clips, truth = world.clips([25_000] * 4, shift=1)  # Such a matrix would take 40 GB.
    assert world.outcome(clips._replace(glances=None), truth).after > 95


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
