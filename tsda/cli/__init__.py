"""The `tsda` command and the scripts in `tools/`: arguments and printing only."""

import argparse
import sys
from collections.abc import Callable, Sequence

from tsda import __version__
from tsda.cli import extract_flow, test, train
from tsda.errors import InputError

COMMANDS = {"extract-flow": extract_flow, "train": train, "test": test}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "tsda", description="Adapt an action recogniser to new footage."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    args = parser.parse_args(argv)
    return exit_code(lambda: COMMANDS[args.command].run(args))


def exit_code(job: Callable[[], None]) -> int:
    """Run `job`. A user's mistake gets a message in place of a traceback."""
    try:
        job()
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0
