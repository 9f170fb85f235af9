"""What turns clips into frozen features."""

from torch import Tensor, nn

from tsda.datasets.snippets import SnippetReader


class Encoder(nn.Module):
    def __init__(self, reader: SnippetReader) -> None:
        super().__init__()
        self.reader = reader
        self.width = 0  # Of its features.
        self.optional = 0  # So many, at the end, are used only if the classes need them.

    def forward(self, clips: list[Tensor]) -> Tensor:
        """A row for each clip, given as `reader.whole` reads it."""
        raise NotImplementedError
