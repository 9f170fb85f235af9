"""Train on a labelled source and an unlabelled target."""

import argparse

import tsda
from tsda.cli.arguments import add_config_arguments, add_data_arguments, shared_arguments
from tsda.shipped import DEFAULT_CONFIG


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser, DEFAULT_CONFIG)
    add_data_arguments(parser)
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument("--resume", action="store_true", help="continue the run in the work folder")


def run(args: argparse.Namespace) -> None:
    tsda.train(**shared_arguments(args), seed=args.seed, resume=args.resume)
