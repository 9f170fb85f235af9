"""Any model of timm that declares four feature stages, as a backbone."""

from typing import Any

from timm.models.densenet import DenseNet
from timm.models.vgg import VGG
from torch import Tensor, nn

from tsda.errors import InputError
from tsda.models.normalisation import Normalisation
from tsda.timm_models import load_timm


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


def from_timm(name: str, pretrained: str | None, crop: int) -> tuple[Tapped, Normalisation]:
    model = load_timm(name, pretrained, crop)
    layers = _inner_taps(model)
    known = dict(model.named_modules())
    if len(layers) != 3 or any(layer["module"] not in known for layer in layers):
        raise InputError(f"model.backbone: {name} does not have four feature stages as layers")
    colour = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    return Tapped(model, layers), Normalisation.from_unit_range(*colour)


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
