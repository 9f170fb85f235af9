"""Score a trained model on labelled clips: each of its members, and all fused."""

import argparse

import tsda
from tsda.cli.arguments import add_config_arguments, add_data_option, shared_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("model", nargs="?", help="the run's model.safetensors unless given")
    add_data_option(parser, "--target", "folders with a folder per class, or labelled lists")


def run(args: argparse.Namespace) -> None:
    from tsda import ranks
    from tsda.console import print_table

    metrics = tsda.test(**shared_arguments(args))
    if not ranks.LEADS:
        return
    columns, per_class = list(metrics["top1"]), metrics["per_class"]
    rows = [(f"  {name}", {c: per_class[c][name] for c in columns}) for name in per_class["fused"]]
    rows = [("top-1", metrics["top1"]), ("mean per class", metrics["mean_class"]), *rows]
    rows += [(f"top-1 of {name}", own) for name, own in metrics.get("candidates", {}).items()]
    fusion = " + ".join(f"{weight:g} x {name}" for name, weight in metrics["fusion"].items())
    print(f"Accuracy in percent on {metrics['clips']} clips; fused = {fusion}")
    if metrics["trained_on"]:
        print(
            f"{metrics['trained_on']} of these {metrics['clips']} clips were trained on, "
            "as part of the source, which flatters the accuracy"
        )
    cells = [[title, *(f"{values[c]:.1f}" for c in columns)] for title, values in rows]
    print_table(["", *columns], cells, numbers=True)
