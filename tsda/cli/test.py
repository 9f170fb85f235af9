"""Score a trained model on labelled clips: each of its members, and all fused."""

import argparse
from typing import Any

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
    fusion = " + ".join(f"{weight:g} x {name}" for name, weight in metrics["fusion"].items())
    print(f"Accuracy in percent on {metrics['clips']} clips; fused = {fusion}")
    if metrics["trained_on"]:
        print(
            f"{metrics['trained_on']} of these {metrics['clips']} clips were trained on, "
            "as part of the source, which flatters the accuracy"
        )
    print_table(["", *metrics["top1"], "95% interval"], _rows(metrics), numbers=True)
    if metrics.get("called_unknown"):
        print(f"predict would call {metrics['called_unknown']:.1f}% of these clips unknown")
    if "hos" in metrics:
        print(f"With {metrics['unknown_clips']} more clips, of classes that the model lacks:")
        for key, title in (("known", "labelled rightly"), ("unknown", "called unknown")):
            share, reach = (own[f"{key}_accuracy"] for own in (metrics, metrics["intervals"]))
            print(f"  {key} clips {title}: {share:.1f} ({_between(reach)})")
        print(f"  HOS {metrics['hos']:.1f}, AUROC {metrics['auroc']:.1f}")
        if "called_unknown" not in metrics:
            print("  This model cannot say unknown, so the AUROC is that of its confidence")


def _rows(metrics: dict[str, Any]) -> list[list[str]]:
    intervals, per_class = metrics["intervals"], metrics["per_class"]

    def row(title: str, values: dict[str, float], interval: str = "") -> list[str]:
        return [title, *(f"{values[column]:.1f}" for column in metrics["top1"]), interval]

    totals = {"top-1": "top1", "mean per class": "mean_class"}
    rows = [row(t, metrics[key], _between(intervals[key]["fused"])) for t, key in totals.items()]
    for name, interval in intervals["per_class"]["fused"].items():
        values = {column: own[name] for column, own in per_class.items()}
        rows.append(row(f"  {name}", values, _between(interval)))
    return rows + [row(f"top-1 of {n}", own) for n, own in metrics.get("candidates", {}).items()]


def _between(interval: list[float]) -> str:
    return "{:.0f} to {:.0f}".format(*interval)
