"""The model file: every stream's weights, and all that is needed to apply them to a raw video."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self, cast

from pydantic import Field, model_validator
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from tsda.config import EncoderConfig, InputConfig, Length, TestingConfig
from tsda.errors import InputError
from tsda.files import write_bytes
from tsda.media.clip import Kind, Modality
from tsda.media.store import Extraction
from tsda.media.timing import Rates
from tsda.models.backbones import build_backbone
from tsda.models.normalisation import Normalisation
from tsda.models.probe import Probe, blank_probe
from tsda.models.tsn import TSN
from tsda.models.weights import fill
from tsda.schema import Schema, check_format

FORMAT = 3  # Format 2 knows nothing of time, and format 1 has no probes either.
MODEL_NAME = "model.safetensors"  # In a run's folder.


class StreamCard(Schema):
    backbone: str
    length: Length
    bottleneck: bool = True
    normalisation: Normalisation


class Card(Schema):
    """The file's metadata."""

    format: int = FORMAT
    classes: Annotated[list[str], Field(min_length=2, max_length=100_000)]
    streams: dict[Modality, StreamCard] = Field(default_factory=dict)  # The networks.
    inputs: InputConfig | None = None  # Theirs.
    frozen: EncoderConfig | None = None  # The probes.
    extraction: Extraction | None  # None in a model of images.
    rates: Rates | None = None  # Of its training clips, if it took their frames as they came.
    test: TestingConfig

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.modalities or (self.streams and not self.inputs):
            raise ValueError("it needs streams and their inputs, or frozen features")
        return self

    @property
    def modalities(self) -> list[Modality]:
        return sorted({*self.streams, *(self.frozen.streams if self.frozen else ())}, reverse=True)

    @property
    def kind(self) -> Kind:
        return "video" if self.extraction else "image"


@dataclass(frozen=True)
class Model:
    card: Card
    networks: dict[Modality, TSN]
    probes: dict[Modality, Probe]


def _as_one(model: Model) -> nn.Module:
    parts: dict[Any, nn.Module] = {**model.networks}
    return nn.ModuleDict(parts | {f"{name}_probe": probe for name, probe in model.probes.items()})


def save_model(model: Model, path: Path) -> None:
    tensors = {key: value.cpu().contiguous() for key, value in _as_one(model).state_dict().items()}
    write_bytes(path, save(tensors, {"tsda": model.card.model_dump_json()}))


def model_in(path: Path) -> Path:
    """The file itself, or the model of the run in that folder."""
    return path / MODEL_NAME if path.is_dir() else path


def load_model(path: Path) -> Model:
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    try:
        with safe_open(path, "pt") as file:
            values = json.loads((file.metadata() or {}).get("tsda", "null"))
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: not a whole model file, such as run/{MODEL_NAME} ({error})"
        ) from None
    check_format(values, FORMAT, path)
    card = Card.check(values, path)
    model = Model(card, {}, {})
    for modality, stream in card.streams.items():
        backbone = build_backbone(stream.backbone, None, cast(InputConfig, card.inputs).crop)
        backbone = backbone._replace(normalisation=stream.normalisation)
        model.networks[modality] = TSN(
            backbone, modality, stream.length, len(card.classes), bottleneck=stream.bottleneck
        ).eval()
    if card.frozen:
        for modality in card.frozen.streams:
            model.probes[modality] = blank_probe(modality, card.frozen, len(card.classes))
    fill(_as_one(model), tensors, path)
    return model
