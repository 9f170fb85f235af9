"""The frozen part of a recipe: features, the heads that the guard chooses among, and teaching."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tsda import ranks
from tsda.config import RunConfig
from tsda.datasets.clips import TrainingData
from tsda.engine.features import cached_features
from tsda.engine.runtime import Runtime
from tsda.media.clip import Modality
from tsda.models.encoder import Encoder
from tsda.recipes.guard import choose_heads
from tsda.recipes.self_training import PRIORS, Candidate, SelfTraining
from tsda.recipes.view import best_view


class Frozen:
    def __init__(
        self,
        encoders: Mapping[Modality, Encoder],
        data: TrainingData,
        config: RunConfig,
        runtime: Runtime,
    ) -> None:
        one_hot = functional.one_hot(torch.tensor(data.labels), len(data.classes)).float()
        views = {}
        for name, encoder in encoders.items():
            read = partial(cached_features, encoder, runtime)
            rows = torch.from_numpy(np.stack(ranks.sharded(read, data.source + data.target)))
            source, target = rows.split([len(data.source), len(data.target)])
            views[name] = best_view(source, one_hot, target, encoder.optional)
        self._training = SelfTraining(
            views, one_hot.any(0), config.test.fusion, config.self_training
        )
        self.candidates = ranks.from_leader(
            self._training.candidates()
        )  # Machines round differently.
        self.choice = choose_heads(self.candidates)

    def with_votes(self, votes: Mapping[Modality, Tensor]) -> Candidate:
        """The guard's choice, trained again with a say for networks that gave these logits."""
        return ranks.from_leader(self._training.self_trained(PRIORS[self.choice.name], votes))
