"""Train and test configs x tasks x seeds, and rewrite the docs' tables from the runs' records.

A rerun continues where the last one stopped. Without arguments it only rewrites the tables.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

from hardware import describe_hardware
from tables import ROOT, Record, add_record, rewrite_docs

import tsda
from tsda.cli import exit_code
from tsda.cli.arguments import positive
from tsda.errors import InputError, listed
from tsda.ranks import usable_cores


class Run(NamedTuple):
    config: Path
    task: str  # SOURCE:TARGET
    seed: int


def domain(data: Path, name: str) -> Path | None:
    return next((path for path in (data / f"{name}.txt", data / name) if path.exists()), None)


def all_tasks(data: Path) -> list[str]:
    lists = {path.stem for path in data.glob("*.txt")} - {"classes"}
    names = lists or {path.name for path in data.iterdir() if path.is_dir()}
    return [":".join(pair) for pair in permutations(sorted(names), 2) if "_test" not in str(pair)]


def complete(run: Run, args: argparse.Namespace) -> Record:
    """Each run is two plain commands, so any of them can be repeated by hand."""
    source, target = run.task.split(":")
    folder = args.work_dir / args.suite / run.config.stem / f"{source}-{target}" / f"seed{run.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    threads = max(1, usable_cores() // args.jobs)

    def call(*arguments: object) -> None:
        with (folder / "commands.log").open("a") as log:
            code = subprocess.call(
                [sys.executable, "-m", "tsda", *map(str, arguments)],
                stdout=log,
                stderr=log,
                env=os.environ | {"OMP_NUM_THREADS": str(threads)},
            )
        if code:
            raise InputError(f"{arguments[0]} failed: see {folder / 'commands.log'}")

    data = ["--source", domain(args.data, source), "--target", domain(args.data, target)]
    options = ["--cfg-options", *args.cfg_options] if args.cfg_options else []
    # On a finished run this only checks that the settings and the data are still the same.
    fresh, start = not (folder / "checkpoint.pt").exists(), time.monotonic()
    call("train", run.config, *data, "--work-dir", folder, "--seed", run.seed, "--resume", *options)
    seconds = round(time.monotonic() - start) if fresh else None
    held_out = domain(args.data, f"{target}_test")
    call("test", folder / "config.py", *(["--target", held_out] if held_out else []))
    metrics = json.loads((folder / "metrics.json").read_text())
    print(f"{run.config.stem} {run.task} seed {run.seed}: {metrics['top1']['fused']:.1f}")
    return Record(
        config=run.config.stem,
        task=run.task,
        seed=run.seed,
        options=shlex.join(args.cfg_options),
        clips=metrics["clips"],
        top1=metrics["top1"],
        mean_class=metrics["mean_class"],
        path=Path(os.path.relpath(run.config, ROOT)).as_posix(),
        hardware=f"{describe_hardware()}, {threads} {'threads' if threads > 1 else 'thread'} a run",
        version=tsda.__version__,
        seconds=seconds,
    )


def benchmark(args: argparse.Namespace) -> None:
    if args.suite:
        tasks = args.tasks or all_tasks(args.data)
        for task in tasks:
            if task.count(":") != 1 or not all(domain(args.data, d) for d in task.split(":")):
                raise InputError(f"{task}: expected SOURCE:TARGET, two domains in {args.data}")
        if len({config.stem for config in args.configs}) < len(args.configs):
            raise InputError("each config needs a name of its own")
        runs = [Run(c, t, s) for s, t, c in product(args.seeds, tasks, args.configs)]

        def record(run: Run) -> None:
            add_record(args.records / f"{args.suite}.jsonl", complete(run, args))

        with ThreadPoolExecutor(args.jobs) as pool:
            try:
                jobs = [pool.submit(record, run) for run in runs]
                faults = [str(job.exception()) for job in jobs if job.exception()]
            finally:
                pool.shutdown(cancel_futures=True)
        if faults:
            raise InputError(f"{len(faults)} of {len(runs)} runs failed:{listed(faults)}")
    print(rewrite_docs(args.records, args.docs, args.suite))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", help="the name of these results, such as office31")
    parser.add_argument("--data", type=Path, help="a folder with a list or a folder per domain")
    parser.add_argument("--configs", nargs="+", type=Path, metavar="CONFIG")
    parser.add_argument("--tasks", nargs="+", metavar="SOURCE:TARGET", help="default: all pairs")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], metavar="N")
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="K=V")
    parser.add_argument("--jobs", type=positive, default=1, help="runs at a time")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/benchmark"))
    parser.add_argument("--records", type=Path, default=ROOT / "benchmarks" / "records")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs")
    args = parser.parse_args()
    if args.suite and not (args.data and args.configs):
        parser.error("a suite needs --data and --configs")
    sys.exit(exit_code(lambda: benchmark(args)))


if __name__ == "__main__":
    main()
