"""Build a model of timm with its weights. Importing timm takes seconds."""

from collections.abc import Mapping
from typing import Any

import timm
from timm.models.vgg import VGG
from torch import nn

from tsda.errors import InputError
from tsda.weights import fill, load_tensors, weights_file


def load_timm(name: str, pretrained: str | None, size: int) -> Any:
    """The model without its classifier. `pretrained` is "imagenet", a file or None."""
    if not timm.is_model(name):  # This also keeps a model file from naming a hub or a folder.
        raise InputError(
            f"the backbone {name!r} is not one of tsda's or timm's, nor from custom imports"
        )
    file, config = weights_file(pretrained), timm.get_pretrained_cfg(name.partition(".")[0])
    sized = {"img_size": size} if config and config.fixed_input_size else {}
    model = _create(name, pretrained == "imagenet", {} if file else sized)
    if file:
        fill(model, load_tensors(file), file)  # timm itself would leave missing layers random.
        if sized:  # It fits position codes to the size as it loads them.
            weights = {"state_dict": model.state_dict()}
            model = _create(name, True, sized | {"pretrained_cfg_overlay": weights})
    return model


def _create(name: str, pretrained: bool, options: Mapping[str, Any]) -> Any:
    try:
        model = timm.create_model(name, pretrained, num_classes=0, **options)
    except Exception as error:  # From timm or from the hub's client.
        advice = _download_advice(name) if pretrained else ""
        raise InputError(f"cannot build {name} ({error}).{advice}") from None
    if isinstance(model, VGG):  # The SPCAN paper's VGG has no fc6 or fc7.
        model.add_module("pre_logits", nn.Identity())
    return model


def _download_advice(name: str) -> str:
    """Only timm knows which weights a name without a tag stands for, and where they are."""
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError:  # There is no such tag, as timm's own error says.
        return ""
    if config and config.hf_hub_id:
        file = config.hf_hub_filename or "model.safetensors"
        source = f"{file} from https://huggingface.co/{config.hf_hub_id}"
    elif config and config.url:
        source = str(config.url)
    else:
        return ""
    return f" Fetch {source} and give its path as `pretrained`, beside the config's `backbone`"
