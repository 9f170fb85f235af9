"""Read a file of tensors without running code from it, and fill a network from it."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tsda.errors import InputError, listed


def weights_file(pretrained: str | None) -> Path | None:
    """The file that a config's `pretrained` names, if it names one."""
    file = None if pretrained in ("imagenet", None) else Path(str(pretrained)).expanduser()
    if file and not file.is_file():
        raise InputError(f"pretrained: no such file: {file}")
    return file


def weights_digest(*networks: nn.Module) -> str:
    digest = hashlib.sha256()
    for network in networks:
        for tensor in network.state_dict().values():
            digest.update(tensor.cpu().flatten().contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()


def load_tensors(path: Path) -> dict[str, Any]:
    """From PyTorch's own format, or from safetensors."""
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception:  # The unpickler raises many kinds, depending on the bytes that it meets.
        raise InputError(f"{path}: unreadable, or not a file of plain tensors") from None


def fill(
    network: nn.Module,
    stored: Mapping[str, Any],
    path: Path,
    layers: Mapping[str, str] | None = None,
) -> None:
    """Nothing is left random; spare tensors are ignored. `layers` gives the file's layer names."""
    faults = []
    for key, tensor in network.state_dict().items():
        layer, _, part = key.rpartition(".")
        name = f"{layers[layer]}.{part}" if layers else key
        if part == "num_batches_tracked":
            continue
        if name not in stored:
            faults.append(f"{name} is missing")
        elif stored[name].shape not in (tensor.shape, (1, *tensor.shape)):  # TSN's BN is [1, C].
            faults.append(f"{name} has shape {tuple(stored[name].shape)}")
        else:
            tensor.copy_(stored[name].reshape_as(tensor))
    if faults:
        hint = ""
        if "state_dict" in stored:
            hint = "\nOne of mmaction2's goes in streams.rgb.checkpoint."
        raise InputError(f"{path}: these weights do not fit the network:{listed(faults, 5)}{hint}")
