"""Backbones with four taps: our BN-Inception, or a convolutional network from timm."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from tsda.errors import InputError
from tsda.models.bninception import TAP_CHANNELS, BNInception
from tsda.models.bninception_weights import default_weights, load_weights
from tsda.models.normalisation import IMAGENET, Normalisation
from tsda.models.weights import fill, load_tensors


class Backbone(NamedTuple):
    network: nn.Module  # Returns the four feature maps.
    channels: tuple[int, ...]
    normalisation: Normalisation


def build_backbone(name: str, pretrained: str | None, crop: int) -> Backbone:
    """`pretrained` is "imagenet", the path of a weights file, or None for random weights."""
    file = None if pretrained in ("imagenet", None) else Path(str(pretrained)).expanduser()
    if file and not file.is_file():
        raise InputError(f"model.pretrained: no such file: {file}")
    if name != "bninception":
        return _from_timm(name, pretrained == "imagenet", file, crop)
    if crop % 32:
        raise InputError(f"inputs.crop: BN-Inception needs a multiple of 32, not {crop}")
    network = BNInception()
    if pretrained is None:
        return Backbone(network, TAP_CHANNELS, IMAGENET)
    return Backbone(network, TAP_CHANNELS, load_weights(network, file or default_weights()))


def _from_timm(name: str, download: bool, file: Path | None, crop: int) -> Backbone:
    import timm  # Seconds to import, and BN-Inception does not need it.

    if not timm.is_model(name):  # This also keeps a model file from naming a hub or a folder.
        raise InputError(f"model.backbone: {name!r} is neither bninception nor a model in timm")
    try:
        network: Any = timm.create_model(
            name, download, features_only=True, out_indices=(-4, -3, -2, -1)
        )
    except Exception as error:  # From timm or from the hub's client.
        advice = (
            f" Fetch model.safetensors from https://huggingface.co/timm/{name} "
            "and give its path as the config's model.pretrained"
        )
        raise InputError(f"cannot build {name} ({error}).{advice if download else ''}") from None
    if file:
        fill(network, load_tensors(file), file)
    colour = network.pretrained_cfg["mean"], network.pretrained_cfg["std"]
    channels = tuple(network.feature_info.channels())
    try:
        fits = channels == tuple(t.shape[1] for t in network.eval()(torch.zeros(1, 3, crop, crop)))
    except (AssertionError, RuntimeError):
        fits = False
    if not fits:
        raise InputError(f"model.backbone: {name} does not give four feature maps at {crop} px")
    return Backbone(network, channels, Normalisation.from_unit_range(*colour))


def first_convolution(network: nn.Module) -> nn.Conv2d:
    return next(module for module in network.modules() if isinstance(module, nn.Conv2d))


def widen_stem(network: nn.Module, channels: int) -> None:
    """Make the first convolution take `channels` inputs, each with the mean colour kernel."""
    conv = first_convolution(network)
    conv.weight = nn.Parameter(conv.weight.detach().mean(1, keepdim=True).repeat(1, channels, 1, 1))
    conv.in_channels = channels
