"""Pass a tensor from a loader process to the main one.

Torch would put it in /dev/shm, where Docker allows 64 MB: less than one batch of the paper's flow.
It would also do so in a background thread, which drops the tensor if that fails.
"""

import mmap
import os
import sys
from multiprocessing import reduction
from typing import Any

import torch
from torch import Tensor


def for_main_process(tensor: Tensor) -> object:
    """Something that unpickles as this tensor, and whose pickling needs no more memory."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return _MemoryFile(tensor)
    try:
        return tensor.share_memory_()
    except RuntimeError as error:
        raise OSError(
            f"shared memory ran out ({error}). Allow more (in Docker, --shm-size=8g), "
            "or do without loader processes: --cfg-options workers=0"
        ) from None


if sys.platform == "linux":

    class _MemoryFile:
        """A file without a name or a folder, which only the machine's memory limits."""

        def __init__(self, tensor: Tensor) -> None:
            content = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
            with open(os.memfd_create("tsda"), "wb") as file:
                file.write(content.numpy().data)
                self._handle = reduction.DupFd(file.fileno())
            self._dtype = tensor.dtype
            self._layout = tensor.shape, tensor.stride(), tensor.storage_offset()

        def __reduce__(self) -> tuple[Any, ...]:
            return _mapped, (self._handle, self._dtype, self._layout)


def _mapped(handle: Any, dtype: torch.dtype, layout: tuple[Any, ...]) -> Tensor:
    with open(handle.detach(), "rb+") as file:
        memory = mmap.mmap(file.fileno(), 0)
    return torch.frombuffer(memory, dtype=dtype).as_strided(*layout)
