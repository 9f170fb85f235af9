"""Start-up, an epoch and memory at ten times the clips; and selection over 100,000 targets.

The network is tiny and the clips are copies of one, so that the bookkeeping shows.
"""

import argparse
import json
import resource
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
from timing import epoch_seconds, prepared, shipped_config

from tsda.apis.extraction import extract_flow
from tsda.datasets.batches import Planner
from tsda.datasets.clips import TrainingData
from tsda.media.store import Extraction

TARGETS, CLASSES = 100_000, 100
TINY = {
    "model": {"backbone": "test_resnet", "pretrained": None},
    "inputs": {"crop": 32, "short_side": 32, "snippets": 1},
    "epochs": 2,
    "batch_size": 64,
}


def measure(folder: Path) -> dict[str, float]:
    import timm  # noqa: F401  # Imports are not part of the start-up that grows.

    options = TINY | {"source": str(folder), "target": str(folder)}
    start = time.perf_counter()
    _, loop = prepared(shipped_config("ts_spcan_small", **options))
    seconds = {"start_up": time.perf_counter() - start}
    _, seconds["epoch"] = epoch_seconds(loop, 1), epoch_seconds(loop, 2)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    clips = loop.data.target[:1] * TARGETS
    data = TrainingData([], clips, [0] * TARGETS, clips, None)
    scores = {"probabilities": torch.rand(TARGETS, CLASSES), "source": torch.rand(TARGETS)}
    start = time.perf_counter()
    selection = loop.streams[0].method.select(scores, [1, 1], loop.course)
    Planner(data, loop.course.half, TARGETS, False, [0]).epoch(2, selection, (0, 0))
    return seconds | {"megabytes": megabytes, "select_and_plan": time.perf_counter() - start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--clips", type=int, default=200)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        extract_flow(args.video, Path(name), Extraction(size=32)).require_all()
        clip, folder = next(Path(name).glob("*.clip")), Path(name, "clips")
        for count in (args.clips, 10 * args.clips):
            for number in range(count):
                (folder / str(number % 2)).mkdir(parents=True, exist_ok=True)
                shutil.copy(clip, folder / str(number % 2) / f"{number}.clip")
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                print(json.dumps({"clips": count} | process.submit(measure, folder).result()))


if __name__ == "__main__":
    main()
