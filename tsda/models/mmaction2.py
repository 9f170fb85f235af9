"""Start a stream from a TSN-ResNet checkpoint that mmaction2 saved."""

import re
from pathlib import Path
from zipfile import is_zipfile

import torch
from torch import nn

from tsda.console import log
from tsda.errors import InputError
from tsda.models.normalisation import IMAGENET
from tsda.models.tsn import BOTTLENECK, TSN
from tsda.weights import fill, load_tensors

NORMALISATION = IMAGENET.model_copy(update={"flow_mean": 128, "flow_std": 128})  # Its configs'.


def _inert() -> type:
    """Stands for a class or function that a checkpoint's logs name, so that none is run."""
    return type("Inert", (), dict.fromkeys(("__init__", "__setstate__"), lambda *arguments: None))


def start_from(network: TSN, path: Path) -> None:
    """The backbone; and the classifier too if it has as many classes, taken to be in our order."""
    if not path.is_file():
        raise InputError(f"streams.{network.modality}.checkpoint: no such file: {path}")
    try:
        named = (
            torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_zipfile(path) else []
        )
    except Exception:  # As in `load_tensors`, which says so.
        named = []
    with torch.serialization.safe_globals([(_inert(), name) for name in named]):
        stored = load_tensors(path)
    stored = stored.get("state_dict", stored)
    layers = {name: _their_name(name) for name, _ in network.backbone.named_modules()}
    fill(network.backbone, stored, path, layers)

    weight, bias = (stored.get(f"cls_head.fc_cls.{part}") for part in ("weight", "bias"))
    classes, head = network.classifier.out_features, network.classifier
    narrows = network.bottleneck if isinstance(network.bottleneck, nn.Linear) else None
    if bias is None or len(bias) != classes or (narrows and classes > BOTTLENECK):
        log.info(f"{path}: its classifier does not fit these {classes} classes, and starts anew")
        return
    with torch.no_grad():
        if narrows:  # The bottleneck's first units become the logits, which the head passes on.
            nn.init.eye_(head.weight)
            nn.init.zeros_(head.bias)
            head = narrows
        head.weight[:classes], head.bias[:classes] = weight, bias


def _their_name(layer: str) -> str:
    """mmaction2 wraps each convolution and its BN in one module."""
    layer = re.sub(r"(conv|bn)(\d)$", r"conv\2.\1", layer.replace("model.", "backbone.", 1))
    return layer.replace("downsample.0", "downsample.conv").replace("downsample.1", "downsample.bn")
