"""The parts of a model. Each reads a clip, has its body make features, and classifies those."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from tsda.config import TestingConfig
from tsda.datasets.snippets import SnippetReader
from tsda.datasets.transforms import evaluation_views
from tsda.encoders import Encoder
from tsda.encoders.features import cached_features, features
from tsda.errors import InputError
from tsda.media.clip import Clip
from tsda.models.card import NetworkCard
from tsda.models.folding import folded
from tsda.models.head import Head
from tsda.models.inference import require_any_size, score_clips
from tsda.models.tsn import TSN, Output
from tsda.runtime import Runtime

Extractor = Callable[[Sequence[Clip]], Tensor]  # A row of features for each clip, on the CPU.


class NetworkMember:
    """A TSN that the papers' loop has trained."""

    def __init__(self, name: str, card: NetworkCard, network: TSN, protocol: TestingConfig) -> None:
        self.name, self.body, self._crops = card.averaged_with or name, network, protocol.crops
        self.reader = SnippetReader(
            card.modality, card.length, protocol.snippets, card.inputs.crop, card.inputs.short_side
        )

    def extractor(self, runtime: Runtime, cached: bool) -> Extractor:
        if self._crops == "whole":
            require_any_size(self.body, self.reader.crop)
        network = folded(self.body.to(runtime.device), self.reader.crop)

        def extract(clips: Sequence[Clip]) -> Tensor:
            scores = score_clips(network, _read_out, clips, self.reader, self._crops, runtime)
            return scores["features"]

        return extract

    def features_of_one(self, snippets: Tensor) -> Tensor:
        """The same as a plain graph, for export."""
        views = evaluation_views(snippets, self.reader.modality, self.reader.crop, self._crops)
        return self.body(torch.stack(list(views))).features.mean(0, keepdim=True)

    def logits(self, features: Tensor, sites: Tensor) -> Tensor:
        """The classifier is linear, so these are the mean logits of the snippets and crops."""
        classifier = self.body.classifier
        return functional.linear(features, classifier.weight.cpu(), classifier.bias.cpu())

    def as_classified(self, features: Tensor, sites: Tensor) -> Tensor:
        return features


def _read_out(output: Output) -> dict[str, Tensor]:
    return {"features": output.features}


class EncoderMember:
    """An encoder, with the head that a recipe has fitted."""

    def __init__(self, name: str, encoder: Encoder, head: Head, screen: Head | None = None) -> None:
        """The `screen` scores how well known a clip is."""
        self.name, self.body, self._head, self.screen = name, encoder, head, screen
        self.reader = self.body.reader

    def extractor(self, runtime: Runtime, cached: bool) -> Extractor:
        """`cached`: whether features may come from the user's cache, and go into it."""
        return partial(cached_features if cached else features, self.body, runtime)

    def features_of_one(self, snippets: Tensor) -> Tensor:
        return self.body([snippets])

    def require_width(self, features: Tensor) -> None:
        if features.shape[1] != len(self._head.scale):
            raise InputError(f"the encoder {self.name} has changed since this model was trained")

    def logits(self, features: Tensor, sites: Tensor) -> Tensor:
        return self._head(features, sites)

    def as_classified(self, features: Tensor, sites: Tensor) -> Tensor:
        return self._head.centred(features, sites)


Member = NetworkMember | EncoderMember
