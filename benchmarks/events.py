"""Adapt a recipe to recordings, and score the events that it then finds in them."""

import argparse
import shutil
import sys
from pathlib import Path
from typing import Any

from awkward_tasks import UNRELATED
from made_recordings import empty, spliced
from tables import markdown

import tsda
from tsda.cli import exit_code

FOLDERS = {
    "kth_outdoor": "walk_run/kth_outdoor",
    **{name: f"ut_interaction/{name}" for name in ("parking_lot", "lawn")},
    **{n: f"recordings/{n}" for n in ("kth_indoor", "kth_scale", "falls_homes", "falls_office")},
}
DEVELOPMENT = [
    "kth_outdoor:kth_indoor",
    "falls_homes:falls_office",
    "falls_office:falls_homes",
    "parking_lot:spliced_lawn",
]
HELD_BACK = ["kth_outdoor:kth_scale", "lawn:spliced_parking_lot"]
EMPTY = "parking_lot:empty_lawn"
HOUR = 3600
TITLES = [
    "Task",
    "Events",
    "Minutes",
    "Source-only F1",
    "F1",
    "F1 at 0.5",
    "Missed",
    "False",
    "mAP",
]


def footage(name: str, videos: Path, made: Path) -> Path:
    form, _, domain = name.partition("_")
    if form == "spliced":
        others = [p for own in UNRELATED for p in sorted((videos / "jhmdb/a" / own).iterdir())]
        return spliced(videos / FOLDERS[domain], others, made / name).parent
    if form == "empty":
        return empty(min((videos / FOLDERS[domain]).glob("kick/*")), HOUR, made / name).parent
    return videos / FOLDERS[name]


def row(task: str, metrics: dict[str, Any]) -> list[str]:
    loose, strict = metrics["overlaps"].values()
    before = metrics["candidates"]["source_only"]["0.3"]

    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.2f}"

    return [
        task.replace(":", " -> ") + (" (dev)" if task in DEVELOPMENT else ""),
        str(metrics["events"]),
        f"{metrics['seconds'] / 60:.1f}",
        *(share(own["f1"]) for own in (before, loose, strict)),
        *(f"{loose[key]} ({before[key]})" for key in ("missed", "false")),
        share(metrics["map"]),
    ]


def benchmark(args: argparse.Namespace) -> None:
    rows = [TITLES]
    for task in args.tasks:
        made, run = args.work_dir / "made", args.work_dir / args.recipe / task.replace(":", "-")
        source, target = (footage(name, args.data / "video", made) for name in task.split(":"))
        shutil.rmtree(run, ignore_errors=True)
        tsda.train(args.recipe, source=source, recordings=target, work_dir=run)
        rows.append(row(task, tsda.test(run)))
        print(markdown(rows), flush=True)


def main() -> None:
    parser, tasks = argparse.ArgumentParser(description=__doc__), [*DEVELOPMENT, *HELD_BACK, EMPTY]
    parser.add_argument("data", type=Path, help="a folder whose video/ is laid out as FOLDERS says")
    parser.add_argument("--recipe", default="adapt", metavar="NAME")
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/events"))
    args = parser.parse_args()
    sys.exit(exit_code(lambda: benchmark(args)))


if __name__ == "__main__":
    main()
