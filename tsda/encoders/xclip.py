"""The video tower of X-CLIP (Ni et al., 2022), a video-text model trained on Kinetics-400."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsda.config import BACKBONE_SIDE
from tsda.encoders.base import ENCODERS, Encoder
from tsda.encoders.frames import squared
from tsda.encoders.hub import ATTENTION, HubOptions, Release

RELEASE = Release("microsoft/xclip-base-patch32", "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963")
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@ENCODERS.register_module()
class XClip(Encoder):
    class Options(HubOptions):
        snippets: Literal[8] = 8  # It has a position code for each.

    mean: Tensor
    std: Tensor
    ramp: Tensor

    def __init__(self, options: Options) -> None:
        from transformers import XCLIPVisionConfig
        from transformers.models.x_clip import modeling_x_clip as xclip

        super().__init__(options, "rgb", BACKBONE_SIDE)
        frames = XCLIPVisionConfig(num_hidden_layers=options.layers, **ATTENTION)
        across = XCLIPVisionConfig(
            hidden_size=frames.mit_hidden_size,
            intermediate_size=frames.mit_intermediate_size,
            num_hidden_layers=frames.mit_num_hidden_layers,
            num_attention_heads=frames.mit_num_attention_heads,
            **ATTENTION,
        )
        self.vision_model = xclip.XCLIPVisionModel(frames)
        self.visual_projection = nn.Linear(frames.hidden_size, across.hidden_size, bias=False)
        self.mit = xclip.XCLIPMultiframeIntegrationTransformer(across)
        nn.init.zeros_(self.mit.position_embedding)
        RELEASE.fill(self, options.pretrained)
        self.register_buffer("mean", torch.tensor(MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(STD).view(3, 1, 1), persistent=False)
        ramp = functional.normalize(torch.linspace(-1, 1, options.snippets), dim=0)
        self.register_buffer("ramp", ramp, persistent=False)

    def forward(self, clips: list[Tensor]) -> Tensor:
        """The frames' mean, their trend in time, and the embedding of the whole video.

        Only the trend tells sitting down from standing up.
        """
        frames = (
            torch.cat([squared(clip, BACKBONE_SIDE) for clip in clips]) - self.mean
        ) / self.std
        tokens = self.vision_model(pixel_values=frames).pooler_output.unflatten(0, (len(clips), -1))
        video = self.mit(self.visual_projection(tokens)).pooler_output
        return torch.cat([tokens.mean(1), self.ramp @ tokens, video], 1).float()
