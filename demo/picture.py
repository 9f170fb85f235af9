"""The demo as one picture: its clips with their flow, and its results."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from render import ACTIONS, DOMAINS

from tsda.flow.drawing import frame_with_flow
from tsda.media.store import open_clip


def draw(clips: Path, accuracies: Mapping[str, float], out: Path) -> None:
    figure = Figure((11, 2.1), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(2.4, 1))[0]
    grid = left.subplots(len(DOMAINS), len(ACTIONS))
    for row, domain, note in zip(grid, DOMAINS, ("labelled", "unlabelled"), strict=True):
        row[0].set_ylabel(f"{domain},\n{note}")
        for axes, action in zip(row, ACTIONS, strict=True):
            axes.imshow(frame_with_flow(open_clip(clips / domain / action / "00.clip"), 5, [5]))
            axes.set(xticks=[], yticks=[], title=action if domain == DOMAINS[0] else "")
    axes = right.subplots()
    bars = axes.barh([*accuracies], [*accuracies.values()], color="#7b93b5")
    axes.bar_label(bars, fmt="%.0f%%", padding=3)
    axes.set(xlim=(0, 120), xticks=[], title="accuracy by night", frame_on=False)
    axes.invert_yaxis()
    figure.savefig(out, dpi=100)
