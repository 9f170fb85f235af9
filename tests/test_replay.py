"""When a pass is recorded and when replayed. `make gpu-check` checks the recordings themselves."""

import pytest
import torch

from tsda.methods import CAN
from tsda.models import replay
from tsda.models.backbones import build_backbone
from tsda.models.tsn import TSN

CROP = 32


@pytest.fixture
def network():
    network = TSN(build_backbone("resnet10t", None, CROP), "rgb", 1, classes=2)
    network.stand_in = replay.Replayer(network.backbone)
    return network


@pytest.fixture
def replays(monkeypatch):
    """For each replayed pass, the number of its recording."""
    made, used = [], []

    def record(backbone, frames):
        number = len(made)
        made.append(number)
        return lambda frames: used.append(number) or backbone(frames)

    monkeypatch.setattr(replay, "Recording", record)
    return used


def step(network, *clips):
    network.stand_in.new_step()
    return [network(torch.ones(count, 1, 3, CROP, CROP)).logits for count in clips]


def test_each_pass_of_a_step_has_a_recording_that_later_steps_reuse(network, replays):
    step(network, 2, 2)
    step(network, 2, 2)
    step(network, 2, 3)
    assert replays == [0, 1, 0, 1, 0, 2]


def test_a_pass_is_recorded_anew_when_its_layers_would_act_differently(network, replays):
    step(network, 2)
    with network.statistics_kept():
        step(network, 2)
    step(network, 2)
    step(network.eval(), 2)
    next(network.backbone.parameters()).requires_grad_(False)
    step(network, 2)
    assert replays == [0, 1, 2, 3, 4]


def test_other_passes_run_as_they_are(network, replays, monkeypatch):
    monkeypatch.setattr(replay, "MOST_PIXELS", 2 * CROP**2)
    step(network, 3)
    with torch.no_grad():
        step(network, 2)
    snippets = torch.ones(2, 1, 3, CROP, CROP, requires_grad=True)
    network(snippets).logits.sum().backward()
    assert not replays and snippets.grad is not None


def test_a_backbone_that_cannot_be_recorded_still_trains(network):
    network.backbone.requires_grad_(False)
    step(network, 2)[0].sum().backward()
    assert network.classifier.weight.grad is not None and not network.stand_in.recordable


def test_a_users_own_method_or_layer_is_never_replayed(network):
    class OwnMethod(CAN):
        pass

    class OwnLayer(torch.nn.Identity):
        pass

    assert replay.can_replay(CAN(network, CAN.Options()))
    assert not replay.can_replay(OwnMethod(network, CAN.Options()))
    network.backbone.model.act1 = OwnLayer()
    assert not replay.can_replay(CAN(network, CAN.Options()))
