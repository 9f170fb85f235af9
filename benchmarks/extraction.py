"""The whole extract-flow command, start-up included, against its own kernel on one thread."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import cv2

from tsda.datasets.listing import list_entries
from tsda.flow import PRESETS, tvl1
from tsda.media.resizing import resize, stored_size
from tsda.media.video import read_frames


def kernel_seconds(video: Path, preset: str) -> list[float]:
    """For each pair, at the size at which the command stores it."""
    frames = (resize(f, stored_size(f.shape[1], f.shape[0], 256)) for f in read_frames(video))
    seconds = []
    for pair in pairwise([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]):
        start = time.perf_counter()
        tvl1(*pair, preset)
        seconds.append(time.perf_counter() - start)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="a video, a folder or a list")
    parser.add_argument("--preset", choices=PRESETS, default="fast")
    parser.add_argument("--workers", default="2")
    parser.add_argument("--device", default="cpu", help="of the command")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    videos = [entry.path for entry in list_entries(args.videos)]
    kernel_seconds(videos[0], "fast")  # Compiles.
    alone = [seconds for video in videos for seconds in kernel_seconds(video, args.preset)]
    with tempfile.TemporaryDirectory() as out:
        options = ["--preset", args.preset, "--workers", args.workers, "--device", args.device]
        command = [sys.executable, "-m", "tsda", "extract-flow", str(args.videos), out, *options]
        start = time.perf_counter()
        subprocess.run(command, check=True)
        whole = time.perf_counter() - start
    rates = {"kernel": len(alone) / sum(alone), "command": len(alone) / whole}
    print(json.dumps({"pairs": len(alone), "pairs_a_second": rates, "ratio": sum(alone) / whole}))


if __name__ == "__main__":
    main()
