"""Run the whole job on a small synthetic set, with no download."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from render import ACTIONS, DOMAINS, HEIGHT, render_set

ROOT = Path(__file__).resolve().parents[1]
WORK = Path("work_dirs/demo")
CLIPS_PER_CLASS = 16
CONFIGS = {"Source only": "source_only_small", "TS-SPCAN": "ts_spcan_small"}
# The smallest ResNet in timm, from random weights, so it needs more epochs before it selects.
OPTIONS = (
    "model.backbone=test_resnet model.pretrained=None inputs.crop=48 inputs.short_side=56 "
    "inputs.snippets=2 optimizer.lr=0.01 epochs=24 stage1=0.6"
).split()


def run(tool: str, *arguments: object) -> None:
    command = [f"tools/{tool}.py", *map(str, arguments)]
    print(f"\n$ python {shlex.join(command)}", flush=True)
    if code := subprocess.call([sys.executable, *command], cwd=ROOT):
        sys.exit(code)


def main() -> None:
    argparse.ArgumentParser(description=f"{__doc__} It replaces {WORK}.").parse_args()
    shutil.rmtree(ROOT / WORK, ignore_errors=True)
    print(f"Rendering synthetic videos of {', '.join(ACTIONS)}, by day and by night.")
    render_set(ROOT / WORK / "videos", CLIPS_PER_CLASS)
    run("extract_flow", WORK / "videos", WORK / "clips", "--short-side", HEIGHT)

    source, target = (WORK / "clips" / domain for domain in DOMAINS)
    results = {}
    for title, name in CONFIGS.items():
        common = f"configs/{name}.py", "--target", target, "--work-dir", WORK / name
        run("train", *common, "--source", source, "--cfg-options", *OPTIONS)
        run("test", *common)
        results[title] = json.loads((ROOT / WORK / name / "metrics.json").read_text())["top1"]

    print("\nAccuracy by night in percent, with labels by day alone")
    print(f"{'':12}{'RGB':>8}{'flow':>8}{'fused':>8}")
    for title, top1 in results.items():
        print(f"{title:12}{top1['rgb']:8.1f}{top1['flow']:8.1f}{top1['fused']:8.1f}")
    print("The videos are synthetic. For real footage see docs/results.md.")


if __name__ == "__main__":
    main()
