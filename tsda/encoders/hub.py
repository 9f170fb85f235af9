"""Published weights from the Hugging Face Hub, for networks that transformers defines.

Its own `from_pretrained` may fetch kernels, which are code. Only tensors are read here.
"""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field
from torch import nn

from tsda.encoders.base import Encoder
from tsda.errors import InputError
from tsda.weights import fill, load_tensors, weights_file

WEIGHTS_NAME = "model.safetensors"
ATTENTION: dict[str, Any] = {"attn_implementation": "sdpa"}  # Torch's own.


class HubOptions(Encoder.Options):
    layers: Annotated[int, Field(ge=1, le=12)] = 12  # The first so many are used.


class Release(NamedTuple):
    repository: str
    revision: str

    def fill(self, network: nn.Module, pretrained: str | None) -> None:
        """`network` names its parts as the release does."""
        file = self._download() if pretrained == "imagenet" else weights_file(pretrained)
        if file:
            fill(network, load_tensors(file), file)

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.repository, WEIGHTS_NAME, revision=self.revision))
        except Exception as error:  # From the hub's client, or from the library below it.
            raise InputError(
                f"cannot download {self.repository} ({error}). Fetch https://huggingface.co/"
                f"{self.repository}/resolve/{self.revision}/{WEIGHTS_NAME} and give its path as "
                "`pretrained`, as in --cfg-options frozen.pretrained=FILE"
            ) from None
