"""The papers' maths, on examples worked in float64 apart from this code."""

from collections import Counter
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from tsda.config import OptimizerConfig
from tsda.datasets.batches import Batch, Pick, Planner, Selection, make_up
from tsda.datasets.clips import TrainingData
from tsda.engine.exchange import lessons
from tsda.engine.optimizer import build_optimizer
from tsda.evaluation.metrics import accuracies
from tsda.methods import CAN, DANN, ICAN, SPCAN, TSSPCAN
from tsda.methods.base import class_loss
from tsda.methods.can import project
from tsda.methods.ican import threshold
from tsda.methods.schedule import Course, Progress
from tsda.methods.spcan import pace
from tsda.models.backbones import build_backbone
from tsda.models.fusion import fuse
from tsda.models.tsn import TSN, Output

close = partial(pytest.approx, abs=1e-4)
HALF_GAMMA = Progress(np.log(3) / 10, 1, 0.01)


def build(kind, modality="rgb", **options):
    torch.manual_seed(0)
    network = TSN(build_backbone("test_resnet", None, 32), modality, 5, 3)
    return kind(network, kind.Options(hidden=(16, 16), **options))


def course(epochs):
    return Course(1, epochs, 0.01, 10, 2)


def batch_of(half, domain_weights=None, confident=0, snippets=None):
    ones = torch.ones(2 * half)
    snippets = torch.zeros(2 * half) if snippets is None else snippets
    weights = ones if domain_weights is None else torch.tensor(domain_weights)
    return Batch(snippets, ones.long(), ones, weights, half, confident)


def domain_loss(method, logits, batch):
    """The loss when the discriminators pass on `logits` (taps, rows), and their gradients before
    and behind the gates."""
    behind = torch.tensor(logits, requires_grad=True)
    before = []

    class Through(nn.Module):
        def forward(self, x):
            x.retain_grad()
            before.append(x)
            return x

    for head in method.discriminators:
        head.projection, head.layers = nn.Identity(), Through()
    passes = torch.zeros(batch.half, 3), Output(None, list(behind[..., None, None]))
    with patch("tsda.methods.dann.forward_batches", return_value=passes):
        losses, _, method.observed = method(batch, HALF_GAMMA)
    loss = losses["domain"]
    loss.backward()
    return loss.item(), [x.grad[0].item() for x in before], behind.grad[:, 0].tolist()


def test_e1_schedules():
    points = [Progress(p, 1, 1.0) for p in (0, 0.1, 0.5, 1)]
    assert [p.rate_factor for p in points] == close([1, 0.5946, 0.2608, 0.1656])
    assert [p.gamma for p in points] == close([0, 0.4621, 0.9866, 0.9999])
    assert [p.lambda_rate / p.rate_factor for p in points] == close([1, 0.7482, 0.2345, 0.055])


def test_e2_can_loss_and_its_gradients():
    method = build(CAN)
    method.lambdas[:] = torch.tensor([0.7, 0.5, -0.2, -2])
    logits = [[1, -1], [0.5, -0.5], [0, 0], [-0.5, 1]]
    loss, before, behind = domain_loss(method, logits, batch_of(1))
    assert method.observed.tolist() == close([0.3133, 0.4741, 0.6931, 1.1437])
    assert loss == close(1.1529)
    assert before == close([-0.0377, -0.0378, -0.0200, -0.2490])
    assert behind == close([-0.0188, -0.0189, 0.0100, 0.1245])


@pytest.mark.parametrize("weight", [1.0, -1.0])
@pytest.mark.parametrize("tap", range(4))
def test_gate_signs_on_a_real_network(tap, weight):
    """Against a finite difference: the step helps the discriminator, and the features by sign."""
    method = build(CAN).eval()
    method.lambdas[:] = weight * torch.eye(4)[tap]
    batch = batch_of(2, snippets=torch.randint(256, (4, 1, 3, 32, 32), dtype=torch.uint8))

    def loss():
        return method(batch, HALF_GAMMA).losses["domain"]

    loss().backward()
    head = method.discriminators[tap]
    for part, sign in ((head.layers, 1), (method.network, weight)):
        parameters = [p for p in part.parameters() if p.grad is not None]
        length = torch.cat([p.grad.flatten() for p in parameters]).norm()
        with torch.no_grad():
            before = loss()
            for parameter in parameters:
                parameter -= 0.01 * parameter.grad / length
            assert torch.sign(before - loss()) == sign


def test_e3_lambda_update():
    method = build(CAN)
    observed = torch.tensor([0.3, 0.5, 0.7, 0.9])
    method.after_step(observed, Progress(0, 1, 0.01))
    assert method.lambdas.tolist() == close([1 / 3, 1 / 3, 1 / 3, -2])
    method.after_step(observed, Progress(0, 2, 0.01))
    assert method.lambdas.tolist() == close([0.3433, 0.3383, 0.3183, -2])
    method.after_step(observed, Progress(0, 2, 0.01))
    assert method.lambdas.tolist() == close([0.3623, 0.3478, 0.2898, -2])
    assert project([1.2, 0.3, -0.5]) == close([1, 0.4, -0.4])


def test_e4_pace():
    history = [0.5, 0.8, 0.9, 0.6, 0.6, 0.6, 0.9]
    assert [pace(history[:e]) for e in range(1, 8)] == [1, 2, 3, 4, 3, 2, 3]
    assert pace([0.1] * 30) == 30
    assert pace([0.9, 0.5, 0.4, 0.3, 0.2]) == 0


def test_e5_selection():
    rows = [[0.9, 0.05, 0.05], [0.2, 0.7, 0.1], [0.4, 0.35, 0.25]]
    rows += [[0.1, 0.1, 0.8], [0.25, 0.15, 0.6], [0.3, 0.5, 0.2]]
    source = torch.tensor([0.6, 0.3, 0.1, 0.45, 0.95, 0.2])
    chosen = build(SPCAN).select(
        {"probabilities": torch.tensor(rows), "source": source}, [1], course(2)
    )
    expected = [(0, 0, 0.9, 0.8), (3, 2, 0.8, 1.1), (1, 1, 0.7, 1.4)]
    np.testing.assert_allclose(chosen.by_classifier, expected, atol=1e-4)
    assert [pick.clip for pick in chosen.by_discriminator] == [2, 5, 1]
    assert [pick.domain_weight for pick in chosen.by_discriminator] == close([1.8, 1.6, 1.4])


def test_selection_counts_in_integers_and_gives_ties_to_the_lower_index():
    scores = {"probabilities": torch.full((100, 2), 0.5), "source": torch.zeros(100)}
    chosen = build(SPCAN).select(scores, [1.0] * 29, course(100))
    for picks in (chosen.by_classifier, chosen.by_discriminator):
        assert [pick.clip for pick in picks] == list(range(29))


@given(st.permutations(range(12)), st.integers(1, 5))
def test_selection_ignores_order(order, finished):
    rng = torch.Generator().manual_seed(0)
    scores = {
        "probabilities": torch.rand(12, 3, generator=rng),
        "source": torch.rand(12, generator=rng),
    }
    method, history = build(SPCAN), [1.0] * finished
    plain = method.select(scores, history, course(5))
    moved = method.select({k: v[order] for k, v in scores.items()}, history, course(5))
    for part in ("by_classifier", "by_discriminator"):
        assert [p._replace(clip=order[p.clip]) for p in getattr(moved, part)] == getattr(
            plain, part
        )


def plan(
    half, sources, targets, confident, target_like, epoch=1, drawn=(0, 0), size=None, steers=True
):
    data = TrainingData(
        [],
        [("s", i) for i in range(sources)],
        [0] * sources,
        [("t", i) for i in range(targets)],
        None,
    )
    selection = Selection(
        [Pick(i, 1, 0.7, 1.4) for i in range(confident)],
        [Pick(targets - 1 - i, 2, 0.1, 1.8) for i in range(target_like)],
        steers,
    )
    return (
        Planner(data, half, size or sources, bool(size), [0, 0])
        .epoch(epoch, selection, drawn)
        .steps
    )


@pytest.mark.parametrize(
    ("sizes", "rows", "steps"),
    [
        ((8, 2817, 795, 0, 0), (8, 0, 0, 8), 352),
        ((8, 2817, 795, 159, 159), (7, 1, 1, 6), 402),
        ((24, 1339, 1143, 571, 571), (16, 8, 8, 8), 83),
        ((8, 498, 2817, 2000, 2000), (4, 4, 3, 1), 124),
        ((8, 2, 3, 1, 1), (5, 3, 2, 3), 1),  # Every pool is smaller than its slots.
    ],
)
def test_e6_batches(sizes, rows, steps):
    assert make_up(*sizes) == rows
    planned, (_, n_c, n_d, n_r) = plan(*sizes), rows
    assert len(planned) == steps
    expected = [("s", 1)] * sizes[0] + [("t", 1.4)] * n_c + [("t", 1.8)] * n_d + [("t", 1)] * n_r
    assert all([(row.clip[0], row.domain_weight) for row in step] == expected for step in planned)
    class_batch = planned[0][batch_of(sizes[0], confident=n_c).class_rows]
    assert [(r.label, r.class_weight) for r in class_batch] == [(0, 1)] * rows[0] + [(1, 0.7)] * n_c


def test_every_clip_gets_its_turn():
    rows = [
        row for e in range(3) for step in plan(4, 8, 24, 0, 0, e + 1, (0, 8 * e)) for row in step
    ]
    expected = {("s", i): 3 for i in range(8)} | {("t", i): 1 for i in range(24)}
    assert Counter(row.clip for row in rows) == expected


def test_short_epochs_have_fixed_steps_and_go_through_the_whole_source():
    steps = [step for e in range(3) for step in plan(4, 24, 8, 0, 0, e + 1, (8 * e, 0), size=8)]
    assert sorted(row.clip[1] for step in steps for row in step[:4]) == list(range(24))
    assert len(plan(4, 24, 8, 8, 8, size=8)) == 2


def test_without_dss_the_domain_batch_has_only_random_targets():
    step = plan(8, 100, 100, 100, 0, steers=False)[0]
    batch = batch_of(8, confident=4)
    assert [row.class_weight for row in step[batch.class_rows]] == [1] * 4 + [0.7] * 4
    domain = [(step[i].clip[0], step[i].domain_weight) for i in batch.domain_rows]
    assert domain == [("s", 1)] * 8 + [("t", 1)] * 8


def test_spcans_ablations():
    scores = {"probabilities": torch.eye(4), "source": torch.zeros(4)}
    for options, sizes in [({"css": False}, (0, 2, True)), ({"dss": False}, (2, 0, False))]:
        sc, sd, steers = vars(build(SPCAN, **options).select(scores, [1], course(2))).values()
        assert (len(sc), len(sd), steers) == sizes
    fixed = build(SPCAN, lambdas=(-1, -1, -1, -2))
    fixed.after_step(torch.tensor([0.3, 0.5, 0.7, 0.9]), Progress(0, 2, 0.01))
    assert fixed.lambdas.tolist() == [-1, -1, -1, -2]
    spdann = build(SPCAN, lambdas=(-1,), alpha=1)
    logits, batch = [[1, 0.5, -1, 0]], batch_of(2)
    assert domain_loss(spdann, logits, batch) == domain_loss(build(DANN), logits, batch)


def test_e6_weighted_losses():
    batch = Batch(None, torch.tensor([0, 1]), torch.tensor([1, 0.7]), None, 2, 0)
    assert class_loss(torch.tensor([[2.0, 0, 0], [0, 1, 0]]), batch).item() == close(0.3128)
    assert domain_loss(build(DANN), [[1, 0.5, -1, 0]], batch_of(2, [1, 1, 1.4, 1]))[0] == close(
        0.4798
    )


@pytest.mark.parametrize(
    ("kind", "options", "flow", "rgb"),
    [
        (TSSPCAN, {}, [(0, 0, 0.9), (2, 1, 0.8)], [(1, 1, 0.95), (3, 0, 0.85)]),
        (TSSPCAN, {"teacher": "average"}, *[[(1, 1, 0.775), (2, 1, 0.7)]] * 2),
        (SPCAN, {}, [(1, 1, 0.95), (3, 0, 0.85)], [(0, 0, 0.9), (2, 1, 0.8)]),
    ],
)
def test_e7_exchange(kind, options, flow, rgb):
    def score(stream):
        first = torch.tensor(stream.first)
        return {"probabilities": torch.stack([first, 1 - first], 1), "source": first}

    streams = [
        SimpleNamespace(method=build(kind, **options), accuracies=[1], first=first)
        for first in ([0.3, 0.05, 0.4, 0.85], [0.9, 0.4, 0.2, 0.55])
    ]
    picks = [
        [p[:3] for p in chosen.by_classifier] for _, chosen in lessons(streams, score, course(2))
    ]
    np.testing.assert_allclose(picks, [flow, rgb], atol=1e-4)


def test_e8_fusion_is_of_logits():
    logits = {"rgb": torch.tensor([[6.0, 0, 0]]), "flow": torch.tensor([[0.0, 3, 1]])}
    assert fuse(logits, {"rgb": 1, "flow": 1.5}).tolist() == [[6, 4.5, 1.5]]


def test_e13_ican():
    assert threshold(0.95) == close(0.9072)
    sure = torch.tensor([0.99, 0.95, 0.99, 0.9])
    scores = {
        "probabilities": torch.stack([1 - sure, sure], 1),
        "source": torch.tensor([0.5, 0.504, 0.51, 0.5], dtype=torch.float64),
    }
    method = build(ICAN)
    chosen = method.select(scores, [0.95], course(3))
    np.testing.assert_allclose(chosen.by_classifier, [(0, 1, 1.3, 1), (1, 1, 0.8904, 1)], atol=1e-4)
    assert not chosen.by_discriminator

    z = torch.ones((), requires_grad=True)
    optimizer = torch.optim.SGD([z], 200 * 0.01 * 10 / 4, momentum=0.9, weight_decay=3e-4)
    ((1.3 - z * torch.tensor([0, 0.8]) ** 4) * -sure[:2].log()).mean().backward()
    optimizer.step()
    assert method.z.item() == close(z.item()) and z > 1


def test_mean_class_accuracy_leaves_out_absent_classes():
    metrics = accuracies({"fused": np.eye(3)[[0, 0, 0, 1]]}, np.array([0, 0, 0, 2]), list("abc"))
    assert (metrics["top1"], metrics["mean_class"]) == ({"fused": 75}, {"fused": 50})
    assert metrics["per_class"] == {"fused": {"a": 100, "c": 0}}


def test_the_passes_agree_wherever_bn_is_fixed():
    snippets = torch.randint(256, (6, 2, 3, 32, 32), dtype=torch.uint8)
    steps = [
        build(CAN, passes=passes).eval()(batch_of(3, confident=1, snippets=snippets), HALF_GAMMA)
        for passes in ("separate", "shared", "per_domain")
    ]
    for step in steps[1:]:
        torch.testing.assert_close(tuple(step), tuple(steps[0]))


def test_per_domain_passes_leave_the_targets_statistics():
    snippets = torch.randint(256, (4, 2, 3, 32, 32), dtype=torch.uint8)
    method, target_alone = build(CAN, passes="per_domain"), build(CAN).network
    method(batch_of(2, snippets=snippets), HALF_GAMMA)
    target_alone(snippets[2:])
    ours, expected = (net.eval()(snippets).logits for net in (method.network, target_alone))
    torch.testing.assert_close(ours, expected, atol=1e-7, rtol=1e-5)


def test_tsns_rate_and_decay_multipliers():
    method = CAN(TSN(build_backbone("bninception", None, 32), "flow", 5, 2, 0, True), CAN.Options())
    config = OptimizerConfig(lr=1, head_factor=10, weight_decay=0.5, multipliers=True)
    groups = build_optimizer(method, config).param_groups
    of = {p: (group["lr"], group["weight_decay"]) for group in groups for p in group["params"]}
    found = {name: of.get(parameter) for name, parameter in method.named_parameters()}
    expected = {
        "network.backbone.stem.0.conv.weight": (5, 0.5),
        "network.backbone.stem.0.conv.bias": (10, 0),
        "network.backbone.stem.0.bn.bias": (1, 0),
        "network.backbone.stem.2.conv.weight": (1, 0.5),
        "network.backbone.stem.2.conv.bias": (2, 0),
        "network.backbone.stem.2.bn.weight": None,
        "network.classifier.bias": (20, 0),
        "discriminators.0.projection.weight": (10, 0.5),
    }
    assert {name: found[name] for name in expected} == expected
