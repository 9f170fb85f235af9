"""The whole extract-flow command, start-up included, against its own kernel on one thread.

On a GPU, it also times the same command on the CPU.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

from tsda.datasets.listing import list_entries
from tsda.flow import PRESETS
from tsda.flow.pyramid import Device, flows
from tsda.media.resizing import resize, stored_size
from tsda.media.video import decode_frames


def kernel_seconds(video: Path, preset: str, device: Device) -> tuple[int, float]:
    """The pairs of a video at the size at which the command stores it, and their time."""
    images = (frame.convert() for frame in decode_frames(video))
    frames = (resize(f, stored_size(f.shape[1], f.shape[0], 256)) for f in images)
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    start = time.perf_counter()
    return sum(1 for _ in flows(greys, preset, device)), time.perf_counter() - start


def command_seconds(videos: Path, preset: str, workers: str, device: Device) -> float:
    with tempfile.TemporaryDirectory() as out:
        options = ["--preset", preset, "--workers", workers, "--device", device]
        command = [sys.executable, "-m", "tsda", "extract-flow", str(videos), out, *options]
        start = time.perf_counter()
        subprocess.run(command, check=True)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="a video, a folder or a list")
    parser.add_argument("--preset", choices=PRESETS, default="fast")
    parser.add_argument("--workers", default="2")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    videos = [entry.path for entry in list_entries(args.videos)]
    kernel_seconds(videos[0], "fast", args.device)  # Compiles.
    each = (kernel_seconds(video, args.preset, args.device) for video in videos)
    pairs, alone = map(sum, zip(*each, strict=True))
    whole = command_seconds(args.videos, args.preset, args.workers, args.device)
    rates = {"kernel": pairs / alone, "command": pairs / whole}
    if args.device == "cuda":
        kernel_seconds(videos[0], "fast", "cpu")
        on_cpu = command_seconds(args.videos, args.preset, args.workers, "cpu")
        rates["command_on_cpu"] = pairs / on_cpu
    print(json.dumps({"pairs": pairs, "pairs_a_second": rates, "ratio": alone / whole}))


if __name__ == "__main__":
    main()
