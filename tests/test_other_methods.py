"""The ViCatDA family and the baselines, on examples worked in float64 apart from this code."""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch.nn import functional

from tsda import InputError
from tsda.datasets.batches import Batch
from tsda.methods import DAN, JAN, MCC, TDSR, AdaBN, CatDA, SourceOnly, ViCatDA
from tsda.methods.catda import Rows
from tsda.methods.schedule import Progress
from tsda.methods.tdsr import cluster
from tsda.models.backbones import build_backbone, first_convolution
from tsda.models.tsn import TSN, Output

close = partial(pytest.approx, abs=1e-4)
HALF_GAMMA = Progress(np.log(3) / 10, 1, 0.01)
Z_S, Z_T, Z_V = torch.tensor([[[2.0, 0, 1, -1]], [[0.5, 0, 0, 1.5]], [[1, 0, 0.5, 0.5]]])


def build(kind, **options):
    torch.manual_seed(0)
    network = TSN(build_backbone("test_resnet", None, 32), "rgb", 1, 2, bottleneck=kind.bottleneck)
    return kind(network, kind.Options(**options))


def with_identity_heads(kind, **options):
    """Its features are then its logits."""
    method = build(kind, **options)
    for head, rows in zip((method.source_head, method.network.classifier), (0, 2), strict=True):
        head.weight.data, head.bias.data = torch.eye(4)[rows : rows + 2], torch.zeros(2)
    return method


def batch_of(snippets):
    ones = torch.ones(len(snippets))
    return Batch(snippets, 0 * ones.long(), ones, ones, len(snippets) // 2, 0)


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        (CatDA, {}, (0.7075, 2.4348, 1.9695, 3.4446, 1.9461, 3.0666)),
        (CatDA, {"weighting": "same"}, (0.7075, 2.4348, 1.3094, 3.2246, 1.6160, 2.9566)),
        (ViCatDA, {}, (0.7190, 0.6709, 1.2982, 1.6705, 1.6219, 1.2976)),
        (CatDA, {"levels": "domain"}, (0.7075, 2.4348, 0, 0, 0.9614, 1.3443)),
        (CatDA, {"levels": "category"}, (0, 0, 1.9695, 3.4446, 1.2386, 1.8492)),
    ],
)
def test_e9_and_e10(kind, options, expected):
    method = with_identity_heads(kind, **options)
    seen = []

    def features(snippets):
        seen.append(snippets.item())
        return [Z_S, Z_T, Z_V][len(seen) - 1]

    method._features = features
    with patch("tsda.methods.vicatda.SHARE.sample", return_value=torch.tensor(0.3)):
        losses, logits, _ = method(
            batch_of(torch.tensor([200, 100], dtype=torch.uint8)), HALF_GAMMA
        )
    assert [loss.item() for loss in losses.values()] == close(expected[4:])
    assert logits.tolist() == [[1, -1]]  # The target head's.
    assert seen == close([200, 100, 130][: 3 if kind is ViCatDA else 2])

    rows, shares = ((Z_V, Z_V), (0.3, 0.7)) if kind is ViCatDA else ((Z_S, Z_T), (1, 1))
    z = Rows(*(x.view(1, 2, 2) for x in (Z_S, Z_T, *rows)))
    (cls, d_f, c_f), (_, d_g, c_g) = (method.terms(z, torch.tensor([0]), shares, h) for h in (0, 1))
    assert [term.item() for term in (cls, d_f, d_g, c_f, c_g)] == close([0.2539, *expected[:4]])


def test_one_backward_pass_gives_each_player_its_own_gradient():
    """Against the equations as printed, differentiated twice."""
    method = build(CatDA).eval()
    batch = batch_of(torch.randint(256, (4, 2, 3, 32, 32), dtype=torch.uint8))
    sum(method(batch, HALF_GAMMA).losses.values()).backward()

    g = method.network(batch.snippets).taps[-1]
    z = torch.cat([method.source_head(g), method.network.classifier(g)], 2).mean(1)
    (s, t), y = z.softmax(1).chunk(2), batch.labels[:2]
    q_s, q_t = z[2:, :2].softmax(1), z[2:, 2:].softmax(1)
    cls = functional.cross_entropy(z[:2, :2], y) + functional.cross_entropy(z[:2, 2:], y)
    d_f = -(s[:, :2].sum(1).log() + t[:, 2:].sum(1).log()).mean()
    d_g = -(s[:, 2:].sum(1).log() + t[:, :2].sum(1).log()).mean()
    c_f = -(s[:, 0].log() + (q_s * t[:, 2:].log()).sum(1)).mean()
    c_g = -(s[:, 2].log() + (q_t * t[:, :2].log()).sum(1)).mean()
    heads = [*method.source_head.parameters(), *method.network.classifier.parameters()]
    backbone = list(method.network.backbone.parameters())
    for loss, parameters in ((cls + d_f + c_f / 2, heads), ((cls + d_g + c_g) / 2, backbone)):
        expected = torch.autograd.grad(loss, parameters, retain_graph=True)
        torch.testing.assert_close(tuple(p.grad for p in parameters), expected)


def test_e11_tdsr():
    features = torch.tensor([[2.0, 0], [3, 1], [4, 3], [0, 1], [-1, 3]])
    logits = torch.tensor([[2.0, 0], [1, 0], [0, 0.5], [0, 1], [0, 2]])
    centres = cluster(features, logits.argmax(1))[1]
    assert centres.flatten().tolist() == close([2.7487, 0.9162, -0.3162, 1.9487])
    method = build(TDSR)
    picks = method.select({"features": features, "logits": logits}, [], None).by_classifier
    assert picks == [(clip, label, 1, 1) for clip, label in enumerate([0, 0, 0, 1, 1])]
    method.network.forward = lambda _: Output(logits, [])
    batch = Batch(None, torch.tensor([pick.label for pick in picks]), torch.ones(5), None, 5, 0)
    assert method(batch, Progress(1, 3, 0.01)).losses["cluster"].item() == close(0.3709)


def test_a_class_that_starts_empty_takes_no_part():
    features = torch.tensor([[1.0, 0], [-1, -1], [0, 1], [1, 0.1], [0.1, 1]])
    assert set(cluster(features, torch.tensor([1, 1, 3, 1, 3]))[0].tolist()) == {1, 3}


def test_e12_dan_and_jan():
    features = torch.tensor([[0.0, 0], [1, 0], [2, 1], [3, 1]])[:, None]
    first = torch.tensor([0.9, 0.8, 0.4, 0.3])
    output = Output(torch.stack([first, 1 - first], 1).log(), [features])
    assert build(DAN).penalty(output, HALF_GAMMA).item() == close(5.4054)
    assert build(JAN).penalty(output, HALF_GAMMA).item() == close(6.0266 / 2)


def test_mcc():
    logits = torch.tensor([[9.0, 9, 9]] * 3 + [[2, 0, 0], [0, 1, 0.5], [1, 1, -1]])
    assert build(MCC).penalty(Output(logits, []), HALF_GAMMA).item() == close(0.6466)


def test_adabn_has_the_gradients_of_source_only_and_the_statistics_of_the_target():
    source = torch.randint(128, (4, 1, 3, 32, 32), dtype=torch.uint8)
    target = 128 + torch.randint_like(source, 128)
    adabn, plain = build(AdaBN), build(SourceOnly)
    both = batch_of(torch.cat([source, target]))
    for method, batch in ((adabn, both), (plain, replace(both, snippets=source))):
        method(batch, HALF_GAMMA).losses["class"].backward()
    torch.testing.assert_close(*([p.grad for p in m.parameters()] for m in (adabn, plain)))

    network = adabn.network
    maps = first_convolution(network)((target[:, 0] - network.mean) / network.std)
    bn = next(layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d))
    # One step moves them a tenth of the way from 0 and 1.
    torch.testing.assert_close(bn.running_mean, 0.1 * maps.mean((0, 2, 3)))
    torch.testing.assert_close(bn.running_var, 0.9 + 0.1 * maps.var((0, 2, 3)))


def test_adabn_refuses_a_backbone_without_bn():
    network = TSN(build_backbone("test_convnext", None, 32), "rgb", 1, 2)
    with pytest.raises(InputError, match="AdaBN needs BN layers"):
        AdaBN(network, AdaBN.Options())


@pytest.mark.parametrize("kind", [DAN, JAN, MCC, CatDA])
def test_extreme_logits_and_equal_rows_leave_losses_and_gradients_finite(kind):
    method = build(kind).eval()
    method.network.classifier.bias.data = torch.tensor([2000.0, 0])
    batch = batch_of(torch.zeros(4, 1, 3, 32, 32, dtype=torch.uint8))
    loss = sum(method(batch, HALF_GAMMA).losses.values())
    loss.backward()
    assert loss.isfinite() and all(p.grad.isfinite().all() for p in method.parameters())
