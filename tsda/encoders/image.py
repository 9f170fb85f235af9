"""A pretrained image model's features, averaged over a clip's frames."""

import torch
from torch import Tensor

from tsda.config import Side
from tsda.encoders.base import ENCODERS, Encoder
from tsda.encoders.frames import squared


@ENCODERS.register_module()
class ImageModel(Encoder):
    class Options(Encoder.Options):
        backbone: str  # Any model of timm.
        size: Side

    mean: Tensor
    std: Tensor

    def __init__(self, options: Options) -> None:
        from tsda.timm_models import load_timm

        super().__init__(options, "rgb", options.size)
        self.model = load_timm(options.backbone, options.pretrained, options.size)
        colour = self.model.pretrained_cfg
        self.register_buffer("mean", torch.tensor(colour["mean"]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(colour["std"]).view(3, 1, 1))

    def forward(self, clips: list[Tensor]) -> Tensor:
        frames = torch.cat([squared(clip, self.options.size) for clip in clips])
        frames = (frames - self.mean) / self.std
        features = self.model(frames.contiguous(memory_format=torch.channels_last))
        return features.float().unflatten(0, (len(clips), -1)).mean(1)
