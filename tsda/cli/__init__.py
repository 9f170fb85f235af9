"""The `tsda` command and the scripts in `tools/`: arguments and printing only."""

import argparse
import gc
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from tsda import __version__
from tsda.cli import (
    cache,
    check,
    configs,
    detect,
    export,
    extract_flow,
    predict,
    report,
    show_flow,
    test,
    train,
)
from tsda.cli.arguments import refuse_repeats
from tsda.errors import InputError, without_secrets
from tsda.memory import memory_advice
from tsda.signals import run_until_signal

COMMANDS = {
    "check": check,
    "train": train,
    "predict": predict,
    "detect": detect,
    "test": test,
    "report": report,
    "export": export,
    "extract-flow": extract_flow,
    "show-flow": show_flow,
    "configs": configs,
    "cache": cache,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_secrets(message))


def main(argv: Sequence[str] | None = None) -> int:
    # Python would search all of torch for garbage many times while importing it.
    gc.set_threshold(100_000)
    parser = _Parser("tsda", description="Adapt an action recogniser to new footage.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        refuse_repeats(command)
        module.add_arguments(command)
    argv = sys.argv[1:] if argv is None else argv
    if not argv or argv[0] not in COMMANDS:
        parser.parse_args(argv[:1])  # Prints the help, the version or the mistake, and exits.
    args = commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return exit_code(lambda: COMMANDS[argv[0]].run(args))


def exit_code(job: Callable[[], None]) -> int:
    """Run `job`, for a caller that then exits. A user's mistake gets a message, not a traceback."""
    try:
        with memory_advice():
            stopped_by = run_until_signal(job)
    except (InputError, OSError, MemoryError) as error:
        print(f"error: {without_secrets(str(error)) or 'out of memory'}", file=sys.stderr)
        return 1
    if stopped_by:
        print("interrupted", file=sys.stderr)
        return 128 + stopped_by
    return 0
