"""Merge a call's arguments into its config."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from tsda.config import RunConfig, data_paths
from tsda.config_file import ConfigFile
from tsda.datasets.listing import find_kind
from tsda.errors import InputError
from tsda.media.clip import Kind
from tsda.shipped import find_config

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def configured(
    config: PathLike, cfg_options: Mapping[str, Any] | None, **given: object
) -> ConfigFile:
    """The arguments that were given win over `cfg_options`, and those over the file."""
    options = {**(cfg_options or {}), **{k: v for k, v in given.items() if v is not None}}
    return ConfigFile(find_config(Path(config)), {k: _plain(v) for k, v in options.items()})


def refuse_both(target: object, recordings: object) -> None:
    if target and recordings:
        raise InputError("give --target for trimmed clips or --recordings for footage, not both")


def _plain(value: object) -> object:
    """With paths as text."""
    if isinstance(value, list | tuple) and any(isinstance(item, os.PathLike) for item in value):
        return list(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def resolved(file: ConfigFile) -> tuple[RunConfig, Kind]:
    """The config for the kind of data that its source and its target hold."""
    kind: Kind
    if file.values.get("kind") in get_args(Kind):
        kind = file.values["kind"]
    elif file.values.get("recordings"):
        kind = "video"
    else:
        sources, targets = (data_paths(file.values.get(key)) for key in ("source", "target"))
        kind = find_kind(*sources, targets=targets)
    return file.resolve(kind), kind
