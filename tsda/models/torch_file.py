"""Read PyTorch's own file format without running code from it."""

from pathlib import Path
from typing import Any

import torch

from tsda.errors import InputError


def load_tensors(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            return dict(torch.load(file, map_location="cpu", weights_only=True))
        except Exception:  # The unpickler raises many kinds, depending on the bytes that it meets.
            raise InputError(f"{path}: damaged, or not a PyTorch file of plain tensors") from None
