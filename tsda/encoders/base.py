"""What the recipes ask of an encoder."""

from collections.abc import Mapping
from typing import Any

from mmengine.registry import Registry
from torch import Tensor, nn

from tsda.config import Snippets, look_up
from tsda.datasets.snippets import SnippetReader
from tsda.errors import InputError
from tsda.media.clip import Modality
from tsda.schema import Schema

ENCODERS = Registry("encoder", scope="tsda")


class Encoder(nn.Module):
    """It never trains. Its weights go into the model file."""

    class Options(Schema):
        """The keys of its entry in the config's `encoders`, besides `type`."""

        snippets: Snippets = 8
        pretrained: str | None = "imagenet"  # None where a model file will fill in the weights.

    kind = ""  # The name under which it is registered.
    optional = 0  # So many features, at the end, are used only if the classes need them.

    def __init__(self, options: Any, modality: Modality, short_side: int, length: int = 1) -> None:
        """It reads snippets of `length` frames or flow fields, scaled to `short_side`."""
        super().__init__()
        self.options = options
        self.reader = SnippetReader(modality, length, options.snippets, short_side, short_side)

    def forward(self, clips: list[Tensor]) -> Tensor:
        """A row for each clip: bytes of shape (snippets, channels, its height, its width)."""
        raise NotImplementedError

    def entry(self) -> dict[str, Any]:
        """What builds it again, without the weights."""
        options = self.options.model_dump(mode="json", exclude={"pretrained"})
        return {"type": self.kind, **options}


def build_encoder(name: str, entry: Mapping[str, Any]) -> Encoder:
    kind, options = look_up(ENCODERS.module_dict, entry, f"encoders.{name}")
    try:
        encoder = kind(options).eval()
    except TypeError as error:
        raise InputError(f"cannot build the encoder {name}: {error}") from None
    encoder.kind = entry["type"]
    return encoder
