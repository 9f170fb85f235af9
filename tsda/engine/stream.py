"""A stream: one modality's network inside its method, with an optimiser and a history."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import nn

from tsda.config import Config, OptimizerConfig
from tsda.datasets.snippets import SnippetReader
from tsda.engine.runtime import Runtime
from tsda.media.store import Modality
from tsda.methods import Method, find_method
from tsda.models.backbones import build_backbone, first_convolution
from tsda.models.tsn import TSN


class Stream:
    def __init__(self, modality: Modality, config: Config, classes: int, runtime: Runtime) -> None:
        own, model, inputs = config.streams[modality], config.model, config.inputs
        self.modality, self.scales, self.runtime = modality, own.scales, runtime
        self.key = [config.seed, ("rgb", "flow").index(modality)]  # Starts every random draw.
        self.reader = SnippetReader(
            modality, own.length, inputs.snippets, inputs.crop, inputs.short_side
        )
        self.seed_torch(epoch=0)
        backbone = build_backbone(model.backbone, model.pretrained, inputs.crop)
        self.network = TSN(backbone, modality, own.length, classes, own.dropout, model.partial_bn)
        kind, options = find_method(config.method)
        self.method = kind(self.network, options).to(runtime.device)
        self.optimizer = build_optimizer(self.method, config.optimizer)
        self.accuracies: list[float] = []  # On the source rows of each finished epoch.
        self.targets_drawn = 0

    def seed_torch(self, epoch: int) -> None:
        """Initial weights and dropout follow from the seed, the stream and the epoch alone."""
        torch.manual_seed(int(np.random.SeedSequence([*self.key, epoch, 6]).generate_state(1)[0]))

    def state_dict(self) -> dict[str, Any]:
        return {
            "method": self.method.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "accuracies": self.accuracies,
            "targets_drawn": self.targets_drawn,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.method.load_state_dict(state["method"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.accuracies, self.targets_drawn = state["accuracies"], state["targets_drawn"]


def build_optimizer(method: Method, config: OptimizerConfig) -> torch.optim.SGD:
    """SGD with TSN's multipliers. Each group keeps its first rate as `initial_lr`."""
    network = method.network
    in_backbone = set(network.backbone.modules())
    flow_stem = first_convolution(network.backbone) if network.modality == "flow" else None
    groups = defaultdict(list)
    for module in method.modules():
        factor = config.backbone_factor if module in in_backbone else config.head_factor
        lr = config.lr * factor * (5 if module is flow_stem else 1)
        for name, parameter in module.named_parameters(recurse=False):
            if not parameter.requires_grad:
                continue
            if isinstance(module, nn.BatchNorm2d):
                groups[lr, 0.0].append(parameter)
            elif name == "bias":
                groups[2 * lr, 0.0].append(parameter)
            else:
                groups[lr, config.weight_decay].append(parameter)
    return torch.optim.SGD(
        [
            {"params": parameters, "lr": lr, "initial_lr": lr, "weight_decay": decay}
            for (lr, decay), parameters in groups.items()
        ],
        momentum=config.momentum,
        fused=True,
    )
