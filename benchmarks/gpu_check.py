"""Run every CUDA path once, and print how it agrees with the CPU and how long it takes.

It needs no network and no data. Without a GPU it runs the same steps on the CPU, smaller.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import torch
from rich.console import Console
from rich.table import Table
from rich.text import Text

ROOT = Path(__file__).resolve().parents[1]
STEPS = ("clips", "flow", "gradients", "graphs", "quick", "paper", "resume", "torchrun")
ALL_SECONDS, STEP_SECONDS = 450, 200  # On a GPU. A CPU takes as long as it needs.


class Row(NamedTuple):
    check: str
    seconds: float | None = None
    cpu_seconds: float | None = None
    difference: float | None = None
    limit: float | None = None
    against_itself: bool = False  # Without a GPU, the CPU is on both sides.
    error: str = ""

    @property
    def failed(self) -> bool:
        if self.difference is not None and self.limit is not None:
            return not self.difference <= self.limit  # NaN fails too.
        return bool(self.error)

    @property
    def result(self) -> str:
        if self.failed:
            return "FAILED" if self.error else "DISAGREES"
        if self.against_itself:
            return "ran; compares nothing"
        return "ran" if self.difference is None else "agrees"


def run_step(name: str, device: str, folder: Path, limit: float | None) -> list[Row]:
    """In a process of its own, since one CUDA error spoils all later calls."""
    if limit is not None and limit <= 0:
        return [Row(name, error="no time was left for it")]
    rows = folder / f"{name}.jsonl"
    rows.touch()
    paths = [str(ROOT), str(ROOT / "demo"), os.environ.get("PYTHONPATH", "")]
    env = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "TSDA_CACHE": str(folder / "cache"),
        "HF_HUB_OFFLINE": "1",
    }
    script = ROOT / "benchmarks" / "gpu_check_steps.py"
    with subprocess.Popen(
        [sys.executable, script, name, device, rows], cwd=folder, env=env
    ) as step:
        try:
            error = f"exit code {step.returncode}; see its output above" if step.wait(limit) else ""
        except subprocess.TimeoutExpired:
            error = f"stopped after {limit:.0f} s"
        finally:
            step.terminate()
    found = [Row(*json.loads(line)) for line in rows.read_text().splitlines()]
    return [*found, Row(name, error=error)] if error else found


def describe_machine() -> str:
    gpus = "no GPU"
    if shutil.which("nvidia-smi"):  # It names a card even where torch cannot use it.
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        gpus = subprocess.run(query, capture_output=True, text=True).stdout.strip()
    elif torch.cuda.is_available():
        gpus = torch.cuda.get_device_name()
    versions = []
    for name in ("torch", "numpy", "numba", "numba-cuda"):
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    processor = torch.cpu.get_capabilities()["cpu_name"]
    return f"{processor}, {os.cpu_count()} cores; {gpus}\n{', '.join(versions)}"


def show(rows: list[Row], device: str) -> None:
    def cell(number: float | None, form: str) -> str:
        return "" if number is None else format(number, form)

    table = Table("Check", title=Text(describe_machine()))
    for title in ("Difference", "Limit", f"On {device}, s", "CPU's, s"):
        table.add_column(title, justify="right")
    table.add_column("Result")
    for row in rows:
        agreement = [cell(row.difference, ".2g"), cell(row.limit, "g")]
        times = [cell(row.seconds, ".2f"), cell(row.cpu_seconds, ".2f")]
        table.add_row(row.check, *agreement, *times, row.result, style="red" if row.failed else "")
    Console(width=None if sys.stdout.isatty() else 130).print(table)
    for row in rows:
        if row.error:
            print(f"{row.check}: {row.error}")
    if device == "cpu":
        print("There is no GPU here: no CUDA code ran, and the sizes were small.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=STEPS, default=STEPS, metavar="STEP")
    wanted = {"clips", *parser.parse_args().only}
    # A card that torch cannot use must fail the check, and not pass it on the CPU.
    device = "cuda" if torch.cuda.device_count() or shutil.which("nvidia-smi") else "cpu"
    rows, start = [], time.monotonic()
    with tempfile.TemporaryDirectory(prefix="tsda-gpu-check-") as folder:
        for name in sorted(wanted, key=STEPS.index):
            print(f"\n== {name}", flush=True)
            left = min(ALL_SECONDS - (time.monotonic() - start), STEP_SECONDS)
            rows += run_step(name, device, Path(folder), left if device == "cuda" else None)
    show(rows, device)
    failures = sum(row.failed for row in rows)
    print(f"{failures} of {len(rows)} checks failed, in {time.monotonic() - start:.0f} s.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
