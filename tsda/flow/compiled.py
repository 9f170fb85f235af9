"""Keep compiled kernels on disk, for as long as their sources stay the same."""

from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any
from zlib import crc32

from numba import config


def kept(kernel: Any) -> Any:
    if not config.ENABLE_CUDASIM:  # The simulator's kernels are plain Python.
        with suppress(RuntimeError):  # With no folder to write to, each process compiles anew.
            kernel.enable_caching()
    return kernel


def checksum(*helpers: ModuleType) -> int:
    """For a kernel that calls these modules to close over.

    Numba's cache watches only the kernel's own file, and the values that it closes over.
    """
    return crc32(b"".join(Path(str(module.__file__)).read_bytes() for module in helpers))
