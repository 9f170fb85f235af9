"""Score a trained model on labelled clips: each stream, and the two fused."""

import argparse

import tsda
from tsda.cli.arguments import add_config_arguments, add_data_option, settle_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("model", nargs="?", help="the run's model.safetensors unless given")
    add_data_option(parser, "--target", "folders with a folder per class, or labelled lists")


def run(args: argparse.Namespace) -> None:
    from tsda import ranks

    settle_arguments(args)
    metrics = tsda.test(
        args.config,
        args.model,
        target=args.target,
        work_dir=args.work_dir,
        cfg_options=args.cfg_options,
    )
    if not ranks.LEADS:
        return
    columns, per_class = list(metrics["top1"]), metrics["per_class"]
    rows = [(f"  {name}", {c: per_class[c][name] for c in columns}) for name in per_class["fused"]]
    rows = [("top-1", metrics["top1"]), ("mean per class", metrics["mean_class"]), *rows]
    rows += [(f"top-1 of {name}", own) for name, own in metrics.get("candidates", {}).items()]
    width = max(len(title) for title, _ in rows)
    fusion = " + ".join(f"{weight:g} x {name}" for name, weight in metrics["fusion"].items())
    print(f"Accuracy in percent on {metrics['clips']} clips; fused = {fusion}")
    if metrics["trained_on"]:
        print(
            f"{metrics['trained_on']} of these {metrics['clips']} clips were trained on, "
            "as part of the source, which flatters the accuracy"
        )
    print(" " * width + "".join(f"{column:>8}" for column in columns))
    for title, values in rows:
        print(title.ljust(width) + "".join(f"{values[column]:8.1f}" for column in columns))
