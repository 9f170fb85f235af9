"""List the shipped configs, print one, or copy it to change it."""

import argparse
from pathlib import Path

from tsda.errors import InputError
from tsda.shipped import FOLDER, find_config, shipped_configs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", type=Path, help="the one to print, with all it inherits")
    parser.add_argument("--out", type=Path, metavar="FILE.py", help="copy it there instead")


def run(args: argparse.Namespace) -> None:
    from tsda.console import print_table

    if not args.name:
        if args.out:
            raise InputError("--out needs the name of a config")
        files = {name: path.relative_to(FOLDER.parent) for name, path in shipped_configs().items()}
        print_table(["name", "file"], [(name, path.as_posix()) for name, path in files.items()])
        return
    from tsda.config_file import standalone
    from tsda.files import write_text

    text = standalone(find_config(args.name))
    if not args.out:
        print(text, end="")
    elif args.out.suffix != ".py" or args.out.exists():
        raise InputError(f"--out: expected a new file whose name ends in .py, got {args.out}")
    else:
        write_text(args.out, text)
