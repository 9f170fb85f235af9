"""Merge a call's arguments into its config."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tsda.config import RunConfig
from tsda.config_file import ConfigFile
from tsda.datasets.listing import find_kind
from tsda.media.clip import Kind
from tsda.shipped import find_config

PathLike = str | os.PathLike[str]


def configured(
    config: PathLike, cfg_options: Mapping[str, Any] | None, **given: object
) -> ConfigFile:
    """The arguments that were given win over `cfg_options`, and those over the file."""
    options = {**(cfg_options or {}), **{k: v for k, v in given.items() if v is not None}}
    plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
    return ConfigFile(find_config(Path(config)), plain)


def resolved(file: ConfigFile) -> tuple[RunConfig, Kind]:
    """The config for the kind of data that its source holds."""
    source = file.values.get("source")
    kind = find_kind(Path(str(source))) if source else "video"
    return file.resolve(kind), kind
