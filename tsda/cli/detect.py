"""Find events in recordings, or in a live stream."""

import argparse
import json
import os
import sys
from pathlib import Path

import tsda
from tsda.cli.arguments import add_imports_argument

BROKEN_PIPE = 141  # The exit code that shells expect.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a run's folder, or its model.safetensors")
    about = "a video, a folder or a list; or - for a pipe, a FIFO, /dev/video0, rtsp:// or http://"
    add("inputs", nargs="+", metavar="INPUT", help=about)
    add("--out", type=Path, metavar="FILE", help=".csv, .json or .vtt; else the events are printed")
    add("--threshold", type=float, default=0, metavar="P", help="the least confidence, from 0 to 1")
    add("--min-length", type=float, metavar="SECONDS", help="of an event; else the source tells")
    about = "look only here: pixels, or shares of the frame"
    add("--region", type=_edges, metavar="LEFT,TOP,RIGHT,BOTTOM", help=about)
    add("--unknown", action="store_true", help="also report actions of no class")
    add("--starts", action="store_true", help="also print each event as it starts")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add_imports_argument(parser)


def _edges(text: str) -> list[float]:
    try:
        return [float(edge) for edge in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError("expected four numbers, such as 0,0,0.5,1") from None


def run(args: argparse.Namespace) -> None:
    from tsda import ranks
    from tsda.apis.detection import list_inputs
    from tsda.console import log
    from tsda.custom_imports import import_modules
    from tsda.events.files import EventFile
    from tsda.outputs import refuse_overwriting

    if ranks.WORLD > 1:
        raise tsda.InputError("detect runs in one process")
    inputs = list_inputs(args.inputs)
    refuse_overwriting(args.out, args.inputs)
    out = EventFile(args.out, inputs.names) if args.out else None
    import_modules(args.custom_imports)
    options = {
        key: getattr(args, key)
        for key in ("threshold", "min_length", "region", "unknown", "starts")
    }
    model = tsda.load(args.model, args.device)
    table = _Table(inputs.names, model.classes) if sys.stdout.isatty() else None
    count, succeeded = 0, False
    try:
        for event in model.detection(**options).of_inputs(inputs):
            count += event.end is not None
            if out and event.end is not None:
                out.add(event)
            if not out or inputs.feed or args.starts:
                row = event.as_row()
                print(table.line(row) if table else json.dumps(row), flush=True)
        succeeded = True
    except BrokenPipeError:  # The reader has had enough, as `head` has. Python would say so too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(BROKEN_PIPE) from None
    finally:
        if out:
            out.close(succeeded)
    log.info(f"Events: {count}" + (f", in {args.out}" if out else ""))


class _Table:
    """Its rows are printed as they come, so the widths are set before."""

    def __init__(self, names: list[str], classes: list[str]) -> None:
        self._path, self._label = (max(map(len, [*own, "(unknown)"])) for own in (names, classes))
        self._has_titles = False

    def line(self, row: dict[str, object]) -> str:
        end = "..." if row["end"] is None else f"{row['end']:.1f}"
        cells = row["path"], f"{row['start']:.1f}", end, row["label"], f"{row['confidence']:.2f}"
        lines = [cells] if self._has_titles else [tuple(row), cells]
        self._has_titles = True
        form = f"{{:{self._path}}}  {{:>8}}  {{:>8}}  {{:{self._label}}}  {{}}"
        return "\n".join(form.format(*own) for own in lines)
