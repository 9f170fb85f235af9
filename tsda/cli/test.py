"""Score a trained model on labelled clips, or on the events in labelled recordings."""

import argparse
from typing import Any

import tsda
from tsda.cli.arguments import add_config_arguments, add_data_option, shared_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("model", nargs="?", help="the run's model.safetensors unless given")
    add_data_option(parser, "--target", "folders with a folder per class, or labelled lists")
    add_data_option(parser, "--recordings", "tables of the events in untrimmed footage")


def run(args: argparse.Namespace) -> None:
    from tsda import ranks

    metrics = tsda.test(**shared_arguments(args))
    if ranks.LEADS:
        (_print_events if "overlaps" in metrics else _print_clips)(metrics)


def _print_events(metrics: dict[str, Any]) -> None:
    from tsda.console import print_table
    from tsda.events.scoring import as_table

    print(
        f"{metrics['events']} events in {metrics['recordings']} recordings, "
        f"of {metrics['seconds'] / 60:.1f} minutes in all"
    )
    titles, *rows = as_table(metrics)
    print_table(titles, rows, numbers=True)
    if metrics["map"] is not None:
        print(f"mAP at overlaps from 0.5 to 0.95: {metrics['map']:.3f}")


def _print_clips(metrics: dict[str, Any]) -> None:
    from tsda.console import print_table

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
