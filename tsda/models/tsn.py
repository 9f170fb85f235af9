"""One stream of a Temporal Segment Network (Wang et al., 2016), with SPCAN's bottleneck."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from tsda.media.store import Modality
from tsda.models.backbones import Backbone, widen_stem

FEATURES = 256


class Output(NamedTuple):
    logits: Tensor  # (clips, classes): the mean over each clip's snippets.
    taps: list[Tensor]  # Each (clips, snippets, channels): pooled taps 1 to 3, then the bottleneck.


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
    ) -> None:
        super().__init__()
        self.backbone, self.channels, self.normalisation = backbone
        self.modality, self.length, self.partial_bn = modality, length, partial_bn
        self.dropout = nn.Dropout(dropout)
        self.bottleneck = nn.Linear(self.channels[-1], FEATURES)
        self.classifier = nn.Linear(FEATURES, classes)
        nn.init.normal_(self.classifier.weight, std=0.001)
        nn.init.zeros_(self.classifier.bias)

        n = self.normalisation
        mean, std = (n.mean, n.std) if modality == "rgb" else ((n.flow_mean,), (n.flow_std,))
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1), persistent=False)
        if modality == "flow":
            widen_stem(self.backbone, 2 * length)
        for layer in self._frozen_bn():
            layer.requires_grad_(False)
        self.backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.train()

    def _bn(self) -> list[nn.BatchNorm2d]:
        return [module for module in self.modules() if isinstance(module, nn.BatchNorm2d)]

    def _frozen_bn(self) -> list[nn.BatchNorm2d]:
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

    def forward(self, snippets: Tensor) -> Output:
        """`snippets` are RGB or flow bytes: (clips, snippets, channels, height, width)."""
        x = snippets.flatten(0, 1)
        if self.modality == "rgb" and self.normalisation.bgr:
            x = x.flip(1)
        x = (x.contiguous(memory_format=torch.channels_last) - self.mean) / self.std
        taps = [tap.mean((2, 3)).unflatten(0, snippets.shape[:2]) for tap in self.backbone(x)]
        with torch.autocast(x.device.type, enabled=False):  # bf16 logits would tie in selection.
            features = self.bottleneck(self.dropout(taps[-1].float()))
            return Output(self.classifier(features).mean(1), [*taps[:-1], features])
