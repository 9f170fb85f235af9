"""Merge a call's arguments into its config."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tsda.config_file import ConfigFile

PathLike = str | os.PathLike[str]


def configured(
    config: PathLike, cfg_options: Mapping[str, Any] | None, **given: object
) -> ConfigFile:
    """The arguments that were given win over `cfg_options`, and those over the file."""
    options = {**(cfg_options or {}), **{k: v for k, v in given.items() if v is not None}}
    plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
    return ConfigFile(Path(config), plain)
