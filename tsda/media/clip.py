"""What the rest of tsda asks of a clip, however it is kept."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

Kind = Literal["video", "image"]
Modality = Literal["rgb", "flow"]


class Clip(Protocol):
    """It holds no open file, so loader processes can share it."""

    @property
    def path(self) -> Path: ...

    @property
    def identity(self) -> str:
        """A digest of its content: the same wherever the clip is kept."""

    def count(self, modality: Modality) -> int:
        """Of its frames, or of its flow fields."""

    def read(self, modality: Modality, indices: Sequence[int]) -> list[np.ndarray]:
        """An RGB image for each index, or two grey ones: the x and y flow as stored."""
