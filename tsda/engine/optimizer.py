"""A stream's optimiser, with a rate and a decay for each kind of parameter."""

from collections import defaultdict

import torch

from tsda.config import OptimizerConfig
from tsda.methods import Method
from tsda.models.backbones import first_convolution
from tsda.models.tsn import BatchNorm

FLOW_STEM_FACTOR, BIAS_FACTOR = 5, 2  # TSN's multipliers of the rate.


def build_optimizer(method: Method, config: OptimizerConfig) -> torch.optim.Optimizer:
    """Each group keeps its first rate as `initial_lr`."""
    network = method.network
    in_backbone = set(network.backbone.modules())
    flow_stem = first_convolution(network.backbone) if network.modality == "flow" else None
    members = defaultdict(list)
    for module in method.modules():
        factor = config.backbone_factor if module in in_backbone else config.head_factor
        for name, parameter in module.named_parameters(recurse=False):
            lr, decay = config.lr * factor, config.weight_decay
            if config.multipliers and isinstance(module, BatchNorm):
                decay = 0
            elif config.multipliers:
                factor_of_layer = FLOW_STEM_FACTOR if module is flow_stem else 1
                lr *= factor_of_layer * (BIAS_FACTOR if name == "bias" else 1)
                decay = 0 if name == "bias" else decay
            if parameter.requires_grad:
                members[lr, decay].append(parameter)
    groups = [
        {"params": parameters, "lr": lr, "initial_lr": lr, "weight_decay": decay}
        for (lr, decay), parameters in members.items()
    ]
    if config.type == "adam":
        return torch.optim.Adam(groups, betas=(config.momentum, 0.999), fused=True)
    nesterov = config.type == "nesterov"
    return torch.optim.SGD(groups, momentum=config.momentum, nesterov=nesterov, fused=True)
