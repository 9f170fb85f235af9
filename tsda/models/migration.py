"""Model files of earlier formats, in the terms of the present one."""

import re
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field
from torch import Tensor

from tsda.config import FrozenConfig
from tsda.media.clip import Modality
from tsda.models.card import FORMAT
from tsda.schema import Schema


class _OldCard(Schema):
    """It has a network, an encoder or both for each modality."""

    model_config = ConfigDict(extra="allow")

    streams: dict[Modality, dict[str, Any]] = Field(default_factory=dict)
    inputs: Any = None
    frozen: FrozenConfig | None = None


def migrated(values: Any, tensors: dict[str, Tensor], path: Path) -> tuple[Any, dict[str, Tensor]]:
    if values["format"] < 3:
        values, tensors = _with_members(values, tensors, path)
    if values["format"] < 4:
        of_a_site = (k for k in tensors if re.fullmatch(r"\w+\.head\.(centre|weight|bias)", k))
        tensors = tensors | {key: tensors[key][None] for key in of_a_site}
    return values | {"format": FORMAT}, tensors


def _with_members(
    values: Any, tensors: dict[str, Tensor], path: Path
) -> tuple[Any, dict[str, Tensor]]:
    old = _OldCard.check(values, path)
    encoders = old.frozen.as_encoders() if old.frozen else {}
    members: dict[str, Any] = {name: {"encoder": entry} for name, entry in encoders.items()}
    renamed = {f"{name}_probe": name for name in encoders}
    for modality, stream in old.streams.items():
        network = stream | {"modality": modality, "inputs": old.inputs}
        if modality in encoders:  # A fine-tuned model.
            renamed[modality] = f"{modality}_network"
            network["averaged_with"] = modality
        members[renamed.get(modality, modality)] = network
    moved = {}
    for key, tensor in tensors.items():
        member, _, rest = key.partition(".")
        moved[f"{renamed.get(member, member)}.{rest}"] = tensor
    return (old.model_extra or {}) | {"members": members}, moved
