"""A stream: one modality's network inside its method, with an optimiser and a history."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from tsda import ranks
from tsda.config import PaperConfig
from tsda.datasets.batches import Batch, Draw
from tsda.datasets.snippets import SnippetReader
from tsda.engine.optimizer import build_optimizer
from tsda.media.clip import Modality
from tsda.methods import find_method
from tsda.methods.base import Step
from tsda.methods.schedule import Progress
from tsda.models import mmaction2
from tsda.models.backbones import build_backbone, trial_run
from tsda.models.inference import require_any_size
from tsda.models.replay import Replayer, can_replay
from tsda.models.tsn import TSN
from tsda.runtime import Runtime


def build_network(modality: Modality, config: PaperConfig, classes: int) -> TSN:
    own, model, crop = config.streams[modality], config.model, config.inputs.crop
    backbone = build_backbone(model.backbone, None if own.checkpoint else model.pretrained, crop)
    network = TSN(
        backbone._replace(normalisation=mmaction2.NORMALISATION) if own.checkpoint else backbone,
        modality,
        own.length,
        classes,
        own.dropout,
        model.partial_bn,
        find_method(config.method)[0].bottleneck if model.bottleneck is None else model.bottleneck,
        model.head_std,
    )
    if own.checkpoint:
        mmaction2.start_from(network, Path(own.checkpoint).expanduser())
    if modality == "flow":  # Some stems are more than one convolution.
        trial_run(network.backbone, (network.planes, crop, crop), f"{model.backbone} on flow")
    if config.test.crops == "whole":
        require_any_size(network, crop)
    if model.frozen_stages:
        network.freeze(model.frozen_stages, crop)
    return network


class Stream:
    def __init__(
        self, modality: Modality, config: PaperConfig, classes: int, runtime: Runtime
    ) -> None:
        own, inputs = config.streams[modality], config.inputs
        self.modality, self.config, self.runtime = modality, own, runtime
        self.key = [config.seed, ("rgb", "flow").index(modality)]  # Starts every random draw.
        self.reader = SnippetReader(
            modality, own.length, inputs.snippets, inputs.crop, inputs.short_side
        )
        self.seed_torch(epoch=0)
        self.network = build_network(modality, config, classes)
        kind, options = find_method(config.method)
        self.method = kind(self.network, options).to(runtime.device)
        self.parallel: nn.Module = self.method  # Training calls this, which shares the gradients.
        if ranks.WORLD > 1:
            self.parallel = DistributedDataParallel(
                self.method,
                broadcast_buffers=False,
                find_unused_parameters=self.method.target_epochs > 0,
            )
        replays = runtime.device.type == "cuda" and ranks.WORLD == 1 and can_replay(self.method)
        self.replayer = Replayer(self.network.backbone) if replays else None
        self.optimizer = build_optimizer(self.method, config.optimizer)
        self.accuracies: list[float] = []  # On the source rows of each finished epoch.
        self.drawn = 0, 0  # Source clips, and random target clips.
        self.epoch = 0  # The last finished one.

    def forward(self, batch: Batch, progress: Progress) -> Step:
        """The forward half of a training step."""
        self.network.stand_in = self.replayer and self.replayer.new_step()
        try:
            with self.runtime.autocast():
                return self.parallel(batch, progress)
        finally:
            self.network.stand_in = None

    def seed_torch(self, epoch: int) -> None:
        """Initial weights and dropout follow from the seed, the stream and the epoch alone."""
        key = [*self.key, epoch, Draw.NETWORK + (ranks.RANK if epoch else 0)]
        torch.manual_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))

    def pool_statistics(self) -> None:
        """Give every process the mean of their BN statistics."""
        for name, buffer in self.network.named_buffers():
            if name.endswith(("running_mean", "running_var")):
                ranks.add_up(buffer).div_(ranks.WORLD)

    def state_dict(self) -> dict[str, Any]:
        return {
            "method": self.method.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "accuracies": self.accuracies,
            "drawn": self.drawn,
            "epoch": self.epoch,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.method.load_state_dict(state["method"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.accuracies, self.drawn, self.epoch = (
            state["accuracies"],
            state["drawn"],
            state["epoch"],
        )
