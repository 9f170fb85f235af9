"""The image tower of SigLIP 2 (Tschannen et al., 2025), averaged over a clip's frames."""

import torch
from torch import Tensor

from tsda.config import BACKBONE_SIDE
from tsda.encoders.base import ENCODERS, Encoder
from tsda.encoders.frames import squared
from tsda.encoders.hub import ATTENTION, HubOptions, Release

RELEASE = Release("google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2")


@ENCODERS.register_module()
class SigLip(Encoder):
    Options = HubOptions

    def __init__(self, options: HubOptions) -> None:
        from transformers import SiglipVisionConfig, SiglipVisionModel

        super().__init__(options, "rgb", BACKBONE_SIDE)
        config = SiglipVisionConfig(num_hidden_layers=options.layers, **ATTENTION)
        self.vision_model = SiglipVisionModel(config)
        RELEASE.fill(self, options.pretrained)

    def forward(self, clips: list[Tensor]) -> Tensor:
        frames = torch.cat([2 * squared(clip, BACKBONE_SIDE) - 1 for clip in clips])
        features = self.vision_model(pixel_values=frames).pooler_output
        return features.float().unflatten(0, (len(clips), -1)).mean(1)
