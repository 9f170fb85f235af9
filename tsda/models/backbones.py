"""Backbones. Each gives four taps, pooled to (images, channels)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn

from tsda.errors import InputError
from tsda.models.bninception import BNInception
from tsda.models.bninception_weights import default_weights, load_weights
from tsda.models.digits import DIGIT_NETWORKS
from tsda.models.normalisation import IMAGENET, SYMMETRIC, Normalisation
from tsda.weights import fill, load_tensors, weights_file

# A user's own backbone is added here, by a module in the config's `custom_imports`.
BACKBONES: dict[str, Callable[[], nn.Module]] = {**DIGIT_NETWORKS}


class Backbone(NamedTuple):
    network: nn.Module
    channels: tuple[int, ...]
    normalisation: Normalisation


def build_backbone(name: str, pretrained: str | None, crop: int) -> Backbone:
    """`pretrained` is "imagenet", the path of a weights file, or None for random weights."""
    file = weights_file(pretrained)
    network: nn.Module
    if name == "bninception":
        if crop % 32:
            raise InputError(f"inputs.crop: BN-Inception needs a multiple of 32, not {crop}")
        network = BNInception()
        normalisation = load_weights(network, file or default_weights()) if pretrained else IMAGENET
    elif name in BACKBONES:
        if pretrained == "imagenet":
            raise InputError(f"{name} has no ImageNet weights: set model.pretrained to None")
        network = BACKBONES[name]()
        normalisation = getattr(network, "normalisation", SYMMETRIC)
        if file:
            fill(network, load_tensors(file), file)
    else:
        from tsda.models.timm_backbone import from_timm  # Seconds to import.

        network, normalisation = from_timm(name, pretrained, crop)
    return Backbone(
        network, trial_run(network, (3, crop, crop), f"{name} at {crop} px"), normalisation
    )


@torch.no_grad()
def trial_run(network: nn.Module, shape: tuple[int, int, int], what: str) -> tuple[int, ...]:
    """The taps' widths for such an input, or a refusal. It leaves the network in eval mode."""
    try:
        taps = network.eval()(first_convolution(network).weight.new_zeros(2, *shape))
    except (AssertionError, IndexError, RuntimeError, StopIteration, ValueError) as error:
        raise InputError(f"{what} does not run ({error})") from None
    if [tap.shape[:-1] for tap in taps] != [(2,)] * 4:
        raise InputError(f"{what} does not give four feature stages")
    return tuple(tap.shape[1] for tap in taps)


def first_convolution(network: nn.Module) -> nn.Conv2d:
    return next(module for module in network.modules() if isinstance(module, nn.Conv2d))


def widen_stem(network: nn.Module, channels: int) -> None:
    """Make the first convolution take `channels` inputs, each with the mean colour kernel."""
    conv = first_convolution(network)
    conv.weight = nn.Parameter(conv.weight.detach().mean(1, keepdim=True).repeat(1, channels, 1, 1))
    conv.in_channels = channels
