"""Any model of timm that declares four feature stages, as a backbone."""

from collections.abc import Mapping
from typing import Any

import timm
from timm.models.densenet import DenseNet
from timm.models.vgg import VGG
from torch import Tensor, nn

from tsda.errors import InputError
from tsda.models.normalisation import Normalisation
from tsda.models.weights import fill, load_tensors, weights_file


class Tapped(nn.Module):
    """Taps 1 to 3 are the means of three inner layers. Tap 4 is what timm would classify."""

    def __init__(self, model: Any, layers: list[dict[str, Any]]) -> None:
        super().__init__()
        self.model = model
        self.widths = [layer["num_chs"] for layer in layers]
        self.taps: list[Tensor] = []
        for layer in layers:
            model.get_submodule(layer["module"]).register_forward_hook(self._tap)

    def _tap(self, layer: nn.Module, inputs: object, output: Any) -> None:
        x = output if isinstance(output, Tensor) else output[0]
        width = self.widths[len(self.taps)]
        is_map = x.ndim == 4 and x.shape[1] == width
        if is_map and getattr(self.model, "output_fmt", None) != "NHWC":
            self.taps.append(x.mean((2, 3)))
        else:  # Tokens, or a map with its channels last.
            self.taps.append(x.flatten(1, -2).mean(1))

    def forward(self, x: Tensor) -> list[Tensor]:
        self.taps = []
        last = self.model.forward_head(self.model.forward_features(x), pre_logits=True)
        taps, self.taps = self.taps, []
        return [*taps, last]


def load_timm(name: str, pretrained: str | None, size: int) -> Any:
    """The model without its classifier. `pretrained` is as in `build_backbone`."""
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


def from_timm(name: str, pretrained: str | None, crop: int) -> tuple[Tapped, Normalisation]:
    model = load_timm(name, pretrained, crop)
    layers = _inner_taps(model)
    known = dict(model.named_modules())
    if len(layers) != 3 or any(layer["module"] not in known for layer in layers):
        raise InputError(f"model.backbone: {name} does not have four feature stages as layers")
    colour = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    return Tapped(model, layers), Normalisation.from_unit_range(*colour)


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


def _inner_taps(model: Any) -> list[dict[str, Any]]:
    """The SPCAN paper's layers where it has any; else those before the last of timm's stages."""
    stages = list(getattr(model, "feature_info", []))
    if isinstance(model, VGG):  # timm's stages end just before the pools.
        pools = [n for n, layer in model.named_modules() if isinstance(layer, nn.MaxPool2d)]
        return [s | {"module": pool} for s, pool in zip(stages[1:4], pools[1:4], strict=True)]
    if isinstance(model, DenseNet):  # A transition halves its block's channels.
        blocks = enumerate(stages[1:4], 1)
        return [
            {"module": f"features.transition{n}", "num_chs": block["num_chs"] // 2}
            for n, block in blocks
        ]
    if len(stages) > 4 and len({stage["reduction"] for stage in stages}) == 1:  # A plain ViT.
        return [stages[len(stages) * quarter // 4 - 1] for quarter in (1, 2, 3)]
    return stages[-4:-1] if len(stages) >= 4 else []
