"""Read and write config files."""

import ast
import os
from collections.abc import Mapping
from pathlib import Path
from pprint import pformat
from typing import Any, get_args

import mmengine

from tsda.config import Imports, PaperConfig, RecipeConfig, RunConfig, data_paths
from tsda.custom_imports import import_modules
from tsda.datasets.listing import is_custom
from tsda.errors import InputError
from tsda.files import write_text
from tsda.media.clip import Kind
from tsda.shipped import SAVED_NAME

_SAVED_HEADER = "# The config of this run, as tsda used it.\n"
TARGET_KEYS = {"target", "recordings"}
_PAPER_KEYS = PaperConfig.model_fields.keys() - RunConfig.model_fields.keys()


class ConfigFile:
    """A config that has been run, but for which the data has not yet picked a block."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        """The keys of `options` may be dotted."""
        try:
            file = mmengine.Config.fromfile(path, import_custom_modules=False, lazy_import=False)
            _migrate(file, is_saved_config(path))
            file.merge_from_dict(dict(options))
        except Exception as error:  # A config is the user's own Python, and may raise anything.
            raise InputError(f"{path}: {type(error).__name__}: {error}") from None
        work_dir = path.parent if is_saved_config(path) else Path("work_dirs", path.stem)
        self.path, self.options = path, options
        self.values: dict[str, Any] = {"work_dir": str(work_dir)}
        self.values |= file.to_dict()
        if options.keys() & TARGET_KEYS:  # The file's belong to the file's target.
            self.values |= dict.fromkeys({"test_data", *TARGET_KEYS} - options.keys())
        if any(key.rpartition(".")[2] == "epoch_size" for key in options):
            self.values.setdefault("gpu_epoch_size", None)  # What was asked for holds anywhere.
        if stated := self.values.get("custom_imports"):
            own = Imports.check(stated, f"{path}: custom_imports")
            folders = import_modules(own.imports, *own.folders, path.parent)
            self.values["custom_imports"] = {"imports": own.imports, "folders": folders}

    def resolve(self, kind: Kind) -> RunConfig:
        """The keys of the block for `kind`, under those of the top level."""
        values = dict(self.values)
        block = {name: values.pop(name, {}) for name in get_args(Kind)}[kind]
        if not isinstance(block, dict) or block.keys() & {"source", "work_dir", "epochs"}:
            raise InputError(
                f"{self.path}: {kind} must be a dict, without source, work_dir and epochs"
            )
        merged = mmengine.Config(_overlaid(block, values))
        for key, value in self.options.items():  # An option wins, however it is addressed.
            if key.startswith(f"{kind}."):
                merged.merge_from_dict({key.removeprefix(f"{kind}."): value})
        is_recipe = bool(merged.get("frozen") or merged.get("encoders"))
        if is_recipe and (idle := sorted(_PAPER_KEYS & set(merged))):
            raise InputError(
                f"{self.path.stem}: a config with frozen or encoders is a recipe, which trains no "
                f"network and has no {', '.join(idle)}. Remove the one or the other. "
                "A recipe's network is frozen.backbone"
            )
        config = (RecipeConfig if is_recipe else PaperConfig).check(merged.to_dict(), self.path)
        return config.for_images() if kind == "image" else config


def _migrate(file: mmengine.Config, is_saved: bool) -> None:
    """A run with a model of format 2 saved the keys of both kinds of run."""
    if "method" in file and "frozen" in file and file.frozen is None:
        idle = {"frozen", "self_training"}
    else:
        idle = set(_PAPER_KEYS) if is_saved and file.get("frozen") else set()
    for key in idle:
        file.pop(key, None)


def _overlaid(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _overlaid(under.get(key), value) for key, value in over.items()}


def save_config(config: RunConfig) -> None:
    """Into the work folder, in a form that still holds when that folder has moved."""
    values = config.model_dump(exclude={"work_dir"})
    for key in ("source", "target", "recordings", "test_data"):
        paths = [str(p) if is_custom(p) else os.path.abspath(p) for p in data_paths(values[key])]
        if paths:
            values[key] = paths if len(paths) > 1 else paths[0]
    if config.kind:
        values["kind"] = config.kind
    write_text(Path(config.work_dir, SAVED_NAME), _SAVED_HEADER + _as_python(values))


def standalone(path: Path) -> str:
    """A config's text with all that it inherits, so that it works from any folder."""
    values = ConfigFile(path, {}).values
    return _as_python({key: value for key, value in values.items() if key != "work_dir"})


def _as_python(values: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {pformat(value, sort_dicts=False)}\n" for key, value in values.items())


def saved_values(path: Path) -> dict[str, Any]:
    """What `save_config` wrote, read as data: the file may have come with someone else's model."""
    try:
        lines: list[Any] = ast.parse(path.read_bytes()).body
        return {line.targets[0].id: ast.literal_eval(line.value) for line in lines}
    except (AttributeError, RecursionError, SyntaxError, TypeError, ValueError):
        raise InputError(f"{path}: holds more than plain values") from None


def is_saved_config(path: Path) -> bool:
    """Whether `save_config` wrote this file, and not a user."""
    header = _SAVED_HEADER.encode()
    return path.name == SAVED_NAME and path.is_file() and path.read_bytes().startswith(header)
