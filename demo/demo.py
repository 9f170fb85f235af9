"""Run the whole job on a small synthetic set, with no download."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from picture import draw, draw_events
from render import ACTIONS, DOMAINS, HEIGHT, RECORDING, render_recording, render_set

from tsda.console import print_table

ROOT = Path(__file__).resolve().parents[1]
WORK = Path("work_dirs/demo")
CLIPS_PER_CLASS = 16
# The smallest ResNet in timm, from random weights, so it needs more epochs before it selects.
OPTIONS = (
    "model.backbone=test_resnet model.pretrained=None inputs.crop=48 inputs.short_side=56 "
    "inputs.snippets=2 optimizer.lr=0.01 epochs=24 stage1=0.6"
).split()
FLOW_ALONE = ["frozen.streams=[flow]"]  # The RGB half of `quick` needs a download.
RUNS = {
    "Source only": ("source_only_small", OPTIONS),
    "TS-SPCAN": ("ts_spcan_small", OPTIONS),
    "quick, flow alone": ("quick", FLOW_ALONE),
}


def run(tool: str, *arguments: object) -> None:
    script = Path(f"tools/{tool}.py")
    command = [str(script)] if (ROOT / script).exists() else ["-m", "tsda", tool]
    command += map(str, arguments)
    print(f"\n$ python {shlex.join(command)}", flush=True)
    if code := subprocess.call([sys.executable, *command], cwd=ROOT):
        sys.exit(code)


def find_events() -> None:
    print("\nFrom an untrimmed recording by night to its events")
    recording, events = WORK / "recording" / RECORDING, WORK / "events"
    render_recording(ROOT / recording.parent)
    data = "--source", WORK / "videos" / DOMAINS[0], "--recordings", recording
    run("train", "quick", *data, "--work-dir", events, "--cfg-options", *FLOW_ALONE)
    run("detect", events, recording, "--out", WORK / "events.csv")
    run("test", events, "--recordings", recording.parent)
    truth = recording.with_name("events.csv")
    draw_events(
        ROOT / recording, ROOT / truth, ROOT / WORK / "events.csv", ROOT / WORK / "events.png"
    )


def main() -> None:
    argparse.ArgumentParser(description=f"{__doc__} It replaces {WORK}.").parse_args()
    shutil.rmtree(ROOT / WORK, ignore_errors=True)
    print(f"Rendering synthetic videos of {', '.join(ACTIONS)}, by day and by night.")
    render_set(ROOT / WORK / "videos", CLIPS_PER_CLASS)
    run("extract_flow", WORK / "videos", WORK / "clips", "--short-side", HEIGHT)

    source, target = (WORK / "clips" / domain for domain in DOMAINS)
    results = {}
    for title, (name, options) in RUNS.items():
        common = f"configs/{name}.py", "--target", target, "--work-dir", WORK / name
        run("train", *common, "--source", source, "--cfg-options", *options)
        run("test", *common)
        results[title] = json.loads((ROOT / WORK / name / "metrics.json").read_text())["top1"]

    print("\nAccuracy by night in percent, with labels by day alone")
    columns = "rgb", "flow", "fused"
    rows = [
        [title, *(f"{top1[name]:.1f}" if name in top1 else "" for name in columns)]
        for title, top1 in results.items()
    ]
    print_table(["", *columns], rows, numbers=True)
    fused = {title: top1["fused"] for title, top1 in results.items()}
    draw(ROOT / WORK / "clips", fused, ROOT / WORK / "demo.png")
    find_events()
    print(f"See {WORK}/demo.png and events.png, and the report.html in each run's folder.")
    print("The videos are synthetic. For real footage see docs/recipes.md.")


if __name__ == "__main__":
    main()
