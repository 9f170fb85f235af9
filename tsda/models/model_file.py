"""The model file: every member's weights, and all that is needed to apply them to a raw video."""

import json
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from tsda.encoders import Encoder, build_encoder
from tsda.errors import InputError
from tsda.files import write_bytes
from tsda.models.backbones import build_backbone
from tsda.models.card import FORMAT, Card, EncoderCard, NetworkCard
from tsda.models.head import HEAD_PARTS, Head
from tsda.models.migration import migrated
from tsda.models.model import Model
from tsda.models.tsn import TSN
from tsda.schema import check_format
from tsda.weights import fill

MODEL_NAME = "model.safetensors"  # In a run's folder.


def save_model(model: Model, path: Path, heads_only: bool = False) -> None:
    tensors = {}
    for name, module in model.modules.items():
        for key, tensor in module.state_dict().items():
            if not (heads_only and key.startswith("encoder.")):
                tensors[f"{name}.{key}"] = tensor.cpu().contiguous().clone()  # Some are tied.
    card = model.card.model_copy(update={"heads_only": heads_only})
    write_bytes(path, save(tensors, {"tsda": card.model_dump_json()}))


def model_in(path: Path) -> Path:
    """The file itself, or the model of the run in that folder."""
    return path / MODEL_NAME if path.is_dir() else path


def load_model(path: Path, beside: Model | None = None) -> Model:
    """`beside` is the model of the same run, if that is loaded already."""
    card, tensors = _read(path)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path}: some of its weights are not finite")
    lender = _lender(card, path, beside) if card.heads_only else None
    modules: dict[str, nn.Module] = {}
    for name, member in card.members.items():
        prefix = f"{name}."
        own = {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
        if isinstance(member, NetworkCard):
            modules[name] = _network(member, len(card.classes), own, path)
        else:
            encoder = lender.modules[name].encoder if lender else _encoder(name, member, own, path)
            roles = ("head", "screen") if card.screen else ("head",)
            heads = {role: _head(own, role, card, path) for role in roles}
            modules[name] = nn.ModuleDict({"encoder": encoder, **heads})
    return Model(card, modules)


def lends_encoders(path: Path, model: Model) -> bool:
    """Whether this file has the encoders of that model."""
    return _read(path)[0].encoders_sha256 == model.card.encoders_sha256


def _read(path: Path) -> tuple[Card, dict[str, Tensor]]:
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
    if values["format"] < FORMAT:
        values, tensors = migrated(values, tensors, path)
    return Card.check(values, path), tensors


def _lender(card: Card, path: Path, beside: Model | None) -> Model:
    """The model that has the encoders of this one."""
    whole = path.with_name(MODEL_NAME)
    if path == whole:
        raise InputError(
            f"{path} holds only a candidate's heads. Delete it, and `tsda train --resume` restores "
            "the model. To use a candidate, leave it beside the model and give its own name"
        )
    if not beside and whole.is_file():
        beside = load_model(whole)
    ours = card.encoders_sha256, card.members
    if not beside or (beside.card.encoders_sha256, beside.card.members) != ours:
        raise InputError(
            f"{path} holds only a candidate's heads: "
            f"it needs the {MODEL_NAME} of its own run in the same folder"
        )
    return beside


def _network(card: NetworkCard, classes: int, tensors: Mapping[str, Tensor], path: Path) -> TSN:
    backbone = build_backbone(card.backbone, None, card.inputs.crop)
    backbone = backbone._replace(normalisation=card.normalisation)
    network = TSN(backbone, card.modality, card.length, classes, bottleneck=card.bottleneck)
    fill(network, tensors, path)
    return network.eval()


def _encoder(name: str, card: EncoderCard, tensors: Mapping[str, Tensor], path: Path) -> Encoder:
    encoder = build_encoder(name, card.encoder | {"pretrained": None})
    fill(nn.ModuleDict({"encoder": encoder}), tensors, path)
    return encoder


def _head(tensors: Mapping[str, Tensor], role: str, card: Card, path: Path) -> Head:
    parts = [tensors.get(f"{role}.{part}", Tensor()).float() for part in HEAD_PARTS]
    width, classes = parts[0].numel(), len(card.classes)
    sites = card.screen.sites if card.screen else 1
    shapes = [(width,), (sites, width), (sites, width, classes), (sites, classes)]
    if [part.shape for part in parts] != shapes:
        raise InputError(f"{path}: one of its heads is damaged")
    return Head(*parts)
