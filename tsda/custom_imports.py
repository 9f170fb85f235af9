"""Import the user's own modules, which register their methods, backbones and data sets."""

import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from tsda.errors import InputError


def import_modules(names: Sequence[str], *beside: str | Path) -> list[str]:
    """They may be installed, in a folder `beside`, or in the current one.

    Returns those of these folders in which any was found.
    """
    folders, files = list(dict.fromkeys(map(os.path.abspath, (*beside, os.curdir)))), []
    for name in names:
        sys.path += [folder for folder in folders if folder not in sys.path]
        try:
            files.append(Path(importlib.import_module(name).__file__ or ""))
        except Exception as error:  # It is the user's own Python, and may raise anything.
            raise InputError(f"cannot import {name}: {type(error).__name__}: {error}") from None
    return [folder for folder in folders if any(file.is_relative_to(folder) for file in files)]
