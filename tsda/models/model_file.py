"""The model file: every stream's weights, and all that is needed to apply them to a raw video."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from tsda.config import InputConfig, Length, TestingConfig
from tsda.errors import InputError
from tsda.files import write_bytes
from tsda.media.clip import Kind, Modality
from tsda.media.store import Extraction
from tsda.models.backbones import build_backbone
from tsda.models.normalisation import Normalisation
from tsda.models.tsn import TSN
from tsda.models.weights import fill
from tsda.schema import Schema, check_format

FORMAT = 1


class StreamCard(Schema):
    backbone: str
    length: Length
    bottleneck: bool = True
    normalisation: Normalisation


class Card(Schema):
    """The file's metadata."""

    format: int = FORMAT
    classes: Annotated[list[str], Field(min_length=2, max_length=100_000)]
    streams: Annotated[dict[Modality, StreamCard], Field(min_length=1)]
    extraction: Extraction | None  # None in a model of images.
    inputs: InputConfig
    test: TestingConfig

    @property
    def kind(self) -> Kind:
        return "video" if self.extraction else "image"


@dataclass(frozen=True)
class Model:
    card: Card
    networks: dict[Modality, TSN]


def _as_one(model: Model) -> nn.Module:
    return nn.ModuleDict({str(modality): network for modality, network in model.networks.items()})


def save_model(model: Model, path: Path) -> None:
    tensors = {key: value.cpu().contiguous() for key, value in _as_one(model).state_dict().items()}
    write_bytes(path, save(tensors, {"tsda": model.card.model_dump_json()}))


def load_model(path: Path) -> Model:
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    try:
        with safe_open(path, "pt") as file:
            values = json.loads((file.metadata() or {}).get("tsda", "null"))
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a whole model file ({error})") from None
    check_format(values, FORMAT, path)
    card = Card.check(values, path)
    model = Model(card, {})
    for modality, stream in card.streams.items():
        backbone = build_backbone(stream.backbone, None, card.inputs.crop)
        backbone = backbone._replace(normalisation=stream.normalisation)
        model.networks[modality] = TSN(
            backbone, modality, stream.length, len(card.classes), bottleneck=stream.bottleneck
        ).eval()
    fill(_as_one(model), tensors, path)
    return model
