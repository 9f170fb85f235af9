"""One stream of a Temporal Segment Network (Wang et al., 2016), with SPCAN's bottleneck."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from tsda.media.clip import Modality
from tsda.models.backbones import Backbone, widen_stem

BOTTLENECK = 256

BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d


class Output(NamedTuple):
    logits: Tensor  # (clips, classes): the mean over each clip's snippets.
    taps: list[Tensor]  # Each (clips, snippets, channels): taps 1 to 3, then what is classified.

    @property
    def features(self) -> Tensor:
        """What is classified, as the mean over each clip's snippets."""
        return self.taps[-1].mean(1)


def full_precision(on: Tensor) -> torch.autocast:
    return torch.autocast(on.device.type, enabled=False)


class TSN(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(
        self,
        backbone: Backbone,
        modality: Modality,
        length: int,
        classes: int,
        dropout: float = 0,
        partial_bn: bool = False,
        bottleneck: bool = True,
        head_std: float | None = None,
    ) -> None:
        super().__init__()
        self.backbone, self.channels, self.normalisation = backbone
        self.modality, self.length, self.partial_bn = modality, length, partial_bn
        self.stand_in: Callable[[Tensor], Sequence[Tensor]] | None = None  # For the backbone.
        self.dropout = nn.Dropout(dropout)
        self.bottleneck = nn.Linear(self.channels[-1], BOTTLENECK) if bottleneck else nn.Identity()
        self.has_bottleneck = bottleneck
        self.head_shape = BOTTLENECK if bottleneck else self.channels[-1], classes
        self.head_std = head_std
        self.classifier = self.new_head()

        n = self.normalisation
        mean, std = (n.mean, n.std) if modality == "rgb" else ((n.flow_mean,), (n.flow_std,))
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1), persistent=False)
        self.planes = 2 * length if modality == "flow" else 3
        if modality == "flow":
            widen_stem(self.backbone, self.planes)
        for layer in self._frozen_bn():
            layer.requires_grad_(False)
        self.backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.train()

    def new_head(self) -> nn.Linear:
        head = nn.Linear(*self.head_shape)
        if self.head_std:
            nn.init.normal_(head.weight, std=self.head_std)
            nn.init.zeros_(head.bias)
        return head

    def freeze(self, stages: int, crop: int) -> None:
        """Fix every weight that tap number `stages` depends on. BN goes on following the data."""
        tap = self.backbone.eval()(torch.zeros(1, self.planes, crop, crop))[stages - 1]
        weights = [weight for weight in self.backbone.parameters() if weight.requires_grad]
        gradients = torch.autograd.grad(tap.sum(), weights, allow_unused=True)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.requires_grad_(gradient is None)
        self.train()

    def _bn(self) -> list[BatchNorm]:
        return [module for module in self.modules() if isinstance(module, BatchNorm)]

    def _frozen_bn(self) -> list[BatchNorm]:
        return self._bn()[1:] if self.partial_bn else []

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self._frozen_bn():
            layer.eval()
        return self

    @contextmanager
    def statistics_kept(self) -> Iterator[None]:
        """Batches are normalised as usual, but leave no mark on BN's running statistics."""
        layers = {layer: layer.momentum for layer in self._bn()}
        for layer in layers:
            layer.momentum = 0
        try:
            yield
        finally:
            for layer, momentum in layers.items():
                layer.momentum = momentum

    def forward(self, snippets: Tensor, pixels_per_pass: int | None = None) -> Output:
        """`snippets` are RGB or flow from 0 to 255: (clips, snippets, channels, height, width).

        In eval mode, `pixels_per_pass` keeps the activations small and changes nothing else.
        """
        frames = snippets.flatten(0, 1)
        passes = math.ceil(frames[:, 0].numel() / pixels_per_pass) if pixels_per_pass else 1
        backbone = self.stand_in or self.backbone
        parts = [backbone(self._normalised(part)) for part in frames.chunk(passes)]
        taps = [torch.cat(tap).unflatten(0, snippets.shape[:2]) for tap in zip(*parts, strict=True)]
        with full_precision(frames):  # bf16 logits would tie in selection.
            features = self.bottleneck(self.dropout(taps[-1].float()))
            return Output(self.classifier(features).mean(1), [*taps[:-1], features])

    def _normalised(self, frames: Tensor) -> Tensor:
        if self.modality == "rgb" and self.normalisation.bgr:
            frames = frames.flip(1)
        return (frames.contiguous(memory_format=torch.channels_last) - self.mean) / self.std
