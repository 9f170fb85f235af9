"""Arguments that several commands share."""

import argparse
from typing import Any


class _ConfigOptions(argparse.Action):
    """mmengine's K=V syntax, imported only when used so that `--help` stays quick."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        from mmengine.config import DictAction

        try:
            DictAction(self.option_strings, self.dest)(parser, namespace, values)
        except (ValueError, AssertionError):
            parser.error(f"--cfg-options takes KEY=VALUE pairs, got {' '.join(values)}")


def add_config_arguments(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    parser.add_argument(
        "config",
        nargs="?" if default else None,
        default=default,
        help="a config file, a name from `tsda configs`, or a run's folder"
        + f" ({default})" * bool(default),
    )
    parser.add_argument("--work-dir", metavar="DIR", help="the run's folder (work_dirs/CONFIG)")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action=_ConfigOptions,
        metavar="K=V",
        help="override config keys, such as epochs=10 optimizer.lr=0.01",
    )


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--source", metavar="DATA", help="a folder per class, or a labelled list")
    parser.add_argument("--target", metavar="DATA", help="a folder or a list; it needs no labels")


def add_imports_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--custom-imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="of your own backbone",
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)
