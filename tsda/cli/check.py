"""Look for faults in the data and the config before hours are spent."""

import argparse

import tsda
from tsda.cli.arguments import add_config_arguments, add_data_arguments, shared_arguments
from tsda.errors import InputError, listed
from tsda.shipped import DEFAULT_CONFIG


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser, DEFAULT_CONFIG)
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    checked = tsda.check(**shared_arguments(args))
    print(*checked.facts, sep="\n")
    if faults := [fault.replace("\n", "\n  ") for fault in checked.faults]:
        raise InputError(f"put these right first:{listed(faults)}")
    print("No faults found.")
