"""Label videos or images with a trained model."""

import argparse
import json
from pathlib import Path

import tsda
from tsda.cli.arguments import add_imports_argument
from tsda.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a run's folder, or its model.safetensors")
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, a folder or a list")
    parser.add_argument("--out", type=Path, metavar="FILE", help=".csv or .json; else a table")
    parser.add_argument("--window", type=float, metavar="SECONDS", help="label as a timeline")
    parser.add_argument("--closed-set", action="store_true", help="never say unknown")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add_imports_argument(parser)


def run(args: argparse.Namespace) -> None:
    from tsda import ranks
    from tsda.console import log, print_table
    from tsda.custom_imports import import_modules
    from tsda.files import write_csv, write_text
    from tsda.outputs import is_predictions, refuse_overwriting, remember, require_replaceable

    if args.out and args.out.suffix.lower() not in (".csv", ".json"):
        raise InputError(f"--out: expected a name that ends in .csv or .json, got {args.out}")
    refuse_overwriting(args.out, args.inputs)
    if args.out:
        require_replaceable(args.out, is_predictions, "--out")
    import_modules(args.custom_imports)
    model = tsda.load(args.model, args.device, closed_set=args.closed_set)
    labelled = model.predict_all(*args.inputs, window=args.window)
    rows = [prediction.as_row() for prediction in labelled.predictions]
    if rows and ranks.LEADS:
        table = [list(rows[0]), *(list(row.values()) for row in rows)]
        if not args.out:
            print_table(table[0], table[1:])
        elif args.out.suffix.lower() == ".csv":
            write_csv(args.out, table)
        else:
            write_text(args.out, json.dumps(rows, indent=1) + "\n")
        if args.out:
            remember(args.out)
            log.info(f"Wrote {len(rows)} rows to {args.out}")
    if ranks.LEADS:
        labelled.require_all()
