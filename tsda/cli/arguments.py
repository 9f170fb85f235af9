"""Arguments that several commands share."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tsda.errors import InputError
from tsda.shipped import DEFAULT_CONFIG, SAVED_NAME, shipped_configs

CONFIG_HELP = "a config file, a name from `tsda configs`, or a run's folder"
CONFIG_SUFFIXES = (".py", ".yaml", ".yml")
MODEL_SUFFIX = ".safetensors"


class _Once(argparse.Action):
    """An option with one value, of which argparse would silently keep only the last."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        given = vars(namespace).setdefault("given_once", {})
        if option_string and given.setdefault(self.dest, values) != values:
            parser.error(f"{option_string} takes one value, got {given[self.dest]} and {values}")
        setattr(namespace, self.dest, values)


class _ConfigOptions(argparse.Action):
    """mmengine's K=V syntax, imported only when used so that `--help` stays quick."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        from mmengine.config import DictAction

        options = dict(getattr(namespace, self.dest) or {})
        for pair in values:
            try:
                DictAction(self.option_strings, self.dest)(parser, namespace, [pair])
            except (ValueError, AssertionError):
                parser.error(f"--cfg-options takes KEY=VALUE pairs, got {' '.join(values)}")
            key = pair.partition("=")[0]
            value = getattr(namespace, self.dest)[key]
            if options.get(key, value) != value:
                print(f"Warning: {pair} replaces {key}={options[key]}", file=sys.stderr)
            options[key] = value
        setattr(namespace, self.dest, options)


def refuse_repeats(parser: argparse.ArgumentParser) -> None:
    """Of the plain options that are added from now on."""
    parser.register("action", None, _Once)


def add_config_arguments(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    """The config is left None if it is absent: `shared_arguments` may find it after the data."""
    parser.add_argument(
        "config", nargs="?", help=f"{CONFIG_HELP} ({default})" if default else CONFIG_HELP
    )
    parser.add_argument("--work-dir", metavar="DIR", help="the run's folder (work_dirs/CONFIG)")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action=_ConfigOptions,
        metavar="K=V",
        help="override config keys, such as epochs=10 optimizer.lr=0.01",
    )


def add_data_option(parser: argparse.ArgumentParser, name: str, about: str) -> None:
    parser.add_argument(name, nargs="+", action="append", metavar="DATA", help=about)


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_option(parser, "--source", "folders with a folder per class, or labelled lists")
    add_data_option(parser, "--target", "trimmed clips, in folders or lists; they need no labels")
    add_data_option(parser, "--recordings", "untrimmed footage, in place of --target")


def shared_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """Those that `check`, `train` and `test` all take, by their names in Python."""
    _settle(args)
    names = "config", "model", "source", "target", "recordings", "work_dir", "cfg_options"
    return {name: getattr(args, name) for name in names if name in args}


def _settle(args: argparse.Namespace) -> None:
    """Join each data option's paths, less a CONFIG or MODEL that follows: `--source a quick`."""
    slots = [name for name in ("config", "model") if name in args]
    given = [word for name in slots if (word := getattr(args, name))]
    strays: list[str] = []
    for option in ("source", "target", "recordings"):
        paths = []
        for first, *rest in getattr(args, option, None) or []:
            own: list[str] = []
            while rest and len(given + strays + own) < len(slots) and _rank(rest[-1]) is not None:
                own.insert(0, _unambiguous(rest.pop(), option))
            paths += [first, *rest]
            strays += own
        if option in args:
            setattr(args, option, paths or None)
    if given and strays and _rank(given[0]) == _rank(strays[0]):
        raise InputError(f"put {given[0]} and {strays[0]} before the options, the config first")
    words = sorted(given + strays, key=lambda word: _rank(word) or 0) if strays else given
    for name, word in zip(slots, words, strict=False):
        setattr(args, name, word)
        if word in strays:
            print(f"Taking {word} for the {name}, and not for data", file=sys.stderr)
    if args.config is None:
        if "model" in args:
            raise InputError(f"say what to test: {CONFIG_HELP}")
        args.config = DEFAULT_CONFIG


def _rank(word: str) -> int | None:
    """0 for a config, 1 for a run's folder, 2 for a model, and None for data."""
    path = Path(word)
    if (path / SAVED_NAME).is_file() or (path / f"model{MODEL_SUFFIX}").is_file():
        return 1
    if word in shipped_configs() or path.suffix in CONFIG_SUFFIXES:
        return 0
    return 2 if path.suffix == MODEL_SUFFIX else None


def _unambiguous(word: str, option: str) -> str:
    if _rank(word) == 0 and Path(word).is_dir():
        raise InputError(
            f"--{option}: {word} is both a config and a folder; "
            f"put the config before the options, or write ./{word} for the folder"
        )
    return word


def add_imports_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--custom-imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="of your own backbone or encoder",
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)
