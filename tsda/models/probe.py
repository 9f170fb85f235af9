"""A probe: frozen features of one modality, with a linear classifier on them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsda.config import EncoderConfig
from tsda.media.clip import Modality
from tsda.models.appearance import AppearanceEncoder
from tsda.models.encoder import Encoder
from tsda.models.motion import MotionEncoder


class Head(nn.Module):
    scale: Tensor
    centre: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, scale: Tensor, centre: Tensor, weight: Tensor, bias: Tensor) -> None:
        """`weight` is (features, classes)."""
        super().__init__()
        parts = {"scale": scale, "centre": centre, "weight": weight, "bias": bias}
        for name, tensor in parts.items():
            self.register_buffer(name, tensor)

    def centred(self, features: Tensor) -> Tensor:
        return functional.normalize(features * self.scale - self.centre)

    def forward(self, features: Tensor) -> Tensor:
        return self.centred(features) @ self.weight + self.bias


class Probe(nn.Module):
    def __init__(self, encoder: Encoder, head: Head) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head


def build_encoder(modality: Modality, config: EncoderConfig, pretrained: str | None) -> Encoder:
    if modality == "flow":
        return MotionEncoder(config.snippets)
    return AppearanceEncoder(config.backbone, pretrained, config.size, config.snippets)


def blank_probe(modality: Modality, config: EncoderConfig, classes: int) -> Probe:
    encoder = build_encoder(modality, config, None)
    shapes = (encoder.width,), (encoder.width,), (encoder.width, classes), (classes,)
    return Probe(encoder, Head(*(torch.zeros(shape) for shape in shapes)))
