"""The demo as pictures: its clips with their flow and their results, and its events."""

import csv
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from render import ACTIONS, DOMAINS, FPS

from tsda.flow.drawing import frame_with_flow
from tsda.media.store import open_clip
from tsda.media.video import decode_frames

STILL_SECONDS = 3.5  # The width of a frame in the timeline.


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


def draw_events(recording: Path, true: Path, found: Path, out: Path) -> None:
    """A frame of each event that was found, over a lane for each of the two tables."""
    frames = [frame.convert() for frame in decode_frames(recording)]
    seconds, figure = len(frames) / FPS, Figure((11, 1.9), layout="constrained")
    film, lanes = figure.subplots(2, sharex=True)
    film.set(yticks=[0.5], yticklabels=["recording"], frame_on=False)
    film.tick_params(length=0)
    for lane, table in enumerate((found, true)):
        for row in csv.DictReader(table.read_text().splitlines()):
            start, end, colour = float(row["start"]), float(row["end"]), ACTIONS.index(row["label"])
            lanes.barh(lane, end - start, 0.45, start, color=f"C{colour}")
            if table == found:
                middle = (start + end) / 2
                extent = middle - STILL_SECONDS / 2, middle + STILL_SECONDS / 2, 0.1, 0.9
                film.imshow(frames[round(middle * FPS)], extent=extent, aspect="auto")
            lanes.text((start + end) / 2, lane + 0.28, row["label"], ha="center", size=9)
    lanes.set(
        yticks=[0, 1], yticklabels=["tsda detect", "truth"], ylim=(-0.4, 1.7), xlabel="seconds"
    )
    film.set(xlim=(0, seconds), ylim=(0, 1))
    lanes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(out, dpi=100)
