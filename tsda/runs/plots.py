"""The report's figures, as data URLs. Class names are the page's business, and never drawn here."""

import base64
import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tsda.runs.curves import Lines
from tsda.runs.findings import Sample

DOMAIN_COLOURS = "#9aa5b1", "#d9480f"


def class_colours(classes: int) -> list[str]:
    if classes <= 10:
        return [to_hex(matplotlib.colormaps["tab10"](k)) for k in range(classes)]
    return [to_hex(matplotlib.colormaps["turbo"](k * 0.618 % 1)) for k in range(classes)]


def line_chart(lines: Lines) -> str:
    figure = Figure((4.4, 3), layout="constrained")
    axes = figure.subplots()
    for name, points in lines.items():
        style = "--" if name.startswith("flow") else "-"
        marker = "o" if len(points) < 30 else None
        axes.plot([*points], [*points.values()], style, marker=marker, markersize=3, label=name)
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", fontsize=8, frameon=False)
    return _as_url(figure)


def domain_maps(sample: Sample, classes: int) -> list[list[str]]:
    """Before and after: each coloured by domain, and by class."""
    n, colours = sample.mapped_sources, np.array(class_colours(classes))[sample.mapped_classes]

    def drawn(points: np.ndarray, source: Any, target: Any) -> str:
        figure = Figure((3, 3))
        axes = figure.add_axes((0, 0, 1, 1))
        axes.scatter(
            points[:n, 0], points[:n, 1], 16, facecolors="none", edgecolors=source, linewidths=0.8
        )
        axes.scatter(points[n:, 0], points[n:, 1], 14, color=target, marker="x", linewidths=0.9)
        axes.set_axis_off()
        return _as_url(figure)

    paints = DOMAIN_COLOURS, (colours[:n], colours[n:])
    return [[drawn(np.array(points), *paint) for points in sample.maps] for paint in paints]


def _as_url(figure: Figure) -> str:
    content = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "tsda", "svg.fonttype": "none"}):
        figure.savefig(content, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
