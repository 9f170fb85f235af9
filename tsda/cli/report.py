"""Make a run's report.html again."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run's folder")


def run(args: argparse.Namespace) -> None:
    from tsda.runs.report import write_report

    print(write_report(args.folder.parent if args.folder.is_file() else args.folder))
