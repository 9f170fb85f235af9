"""Write a model as ONNX, with its preprocessing described beside it."""

import argparse

import tsda
from tsda.cli.arguments import add_imports_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a run's folder, or its model.safetensors")
    parser.add_argument("--out", metavar="FILE.onnx", help="beside the model unless given")
    add_imports_argument(parser)


def run(args: argparse.Namespace) -> None:
    from tsda.custom_imports import import_modules

    import_modules(args.custom_imports)
    tsda.export(args.model, args.out)
