"""The tuned test path against the plain one."""

import pytest
import torch
from helpers import write_pan
from torch import nn

from tsda import config
from tsda.apis.extraction import extract_flow
from tsda.datasets.transforms import evaluation_views
from tsda.media.store import Extraction, open_clip
from tsda.models import inference
from tsda.models.backbones import build_backbone
from tsda.models.card import Card, NetworkCard
from tsda.models.folding import folded
from tsda.models.model import Model, Scorer
from tsda.models.tsn import TSN
from tsda.runtime import choose_runtime


def network(name, modality="rgb"):
    torch.manual_seed(0)
    built = TSN(build_backbone(name, None, 32), modality, 1, 3).eval()
    for layer in built.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.weight.data.uniform_(0.7, 1.3), layer.running_var.uniform_(0.7, 1.3)
            layer.bias.data.normal_(0, 0.1), layer.running_mean.normal_(0, 0.1)
    return built


@pytest.mark.parametrize("name", ["resnet18", "bninception", "test_efficientnet", "densenet121"])
def test_folding_changes_no_output_and_leaves_the_original(name):
    plain, x = network(name), torch.randint(256, (2, 2, 3, 32, 32))
    before = plain(x)
    twin = folded(plain, 32)
    assert twin is not plain
    torch.testing.assert_close(twin(x).logits, before.logits, atol=1e-4, rtol=1e-3)
    assert torch.equal(plain(x).logits, before.logits)


@pytest.mark.parametrize("crops", [1, 10, "whole"])
@pytest.mark.parametrize("pixels", [1500, 10**6])
def test_scores_are_the_plain_ones_at_any_batch_size(tmp_path, monkeypatch, crops, pixels):
    monkeypatch.setitem(inference.PIXELS_PER_PASS, "cpu", pixels)
    for n, size in enumerate([(56, 40), (100, 40), (56, 40)]):
        write_pan(tmp_path / "in" / f"{n}.mkv", seed=n, size=size, frames=4)
    extract_flow(tmp_path / "in", tmp_path, Extraction(size=0))
    clips = [open_clip(tmp_path / f"{n}.clip") for n in range(3)]
    networks = [network("test_resnet", modality) for modality in ("rgb", "flow")]
    inputs, protocol = (
        config.InputConfig(crop=32, short_side=40),
        config.TestingConfig(snippets=3, crops=crops),
    )
    members = {
        own.modality: NetworkCard(
            modality=own.modality,
            backbone="test_resnet",
            length=1,
            normalisation=own.normalisation,
            inputs=inputs,
        )
        for own in networks
    }
    card = Card(classes=list("abc"), members=members, extraction=None, test=protocol)
    model = Model(card, {own.modality: own for own in networks})
    logits = model.logits(Scorer(model, choose_runtime("cpu", "fp32", 0)).features(clips))
    for row, clip in enumerate(clips):
        for plain, member in zip(networks, model.members, strict=True):
            views = evaluation_views(member.reader.whole(clip), plain.modality, 32, crops)
            expected = plain(torch.stack(list(views))).logits.mean(0)
            torch.testing.assert_close(logits[member.name][row], expected, atol=1e-4, rtol=0)
