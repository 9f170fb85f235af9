"""Import the user's own modules, which register their methods, backbones and data sets."""

import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from tsda.errors import InputError


def import_modules(names: Sequence[str], *beside: Path) -> None:
    """They may be installed, in a folder `beside`, or in the current one."""
    for name in names:
        folders = [os.path.abspath(folder) for folder in (*beside, Path())]
        sys.path += [folder for folder in folders if folder not in sys.path]
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise InputError(f"cannot import {name}: {error}") from None
