"""Compare tsda's TV-L1 with OpenCV's DualTVL1: speed and distance on videos, error on Middlebury.

Both run on one thread and take turns pair by pair, so a change in the machine's load meets both.
"""

import argparse
import json
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from peers import environment

from tsda.datasets.listing import list_entries
from tsda.flow import PRESETS, tvl1
from tsda.media.resizing import resize
from tsda.media.video import decode_frames

HERE = Path(__file__).resolve().parent

Pair = tuple[np.ndarray, np.ndarray]
Solver = Callable[[Pair], tuple[np.ndarray, float]]  # Gives the flow and the seconds taken.


@contextmanager
def opencv() -> Iterator[Solver]:
    with subprocess.Popen(
        [sys.executable, HERE / "opencv_tvl1.py"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment("opencv", "opencv-contrib-python-headless"),
    ) as peer:
        requests, answers = peer.stdin, peer.stdout
        assert requests and answers

        def solve(pair: Pair) -> tuple[np.ndarray, float]:
            pickle.dump(pair, requests)
            requests.flush()
            return pickle.load(answers)

        yield solve
        pickle.dump(None, requests)


def ours(preset: str, pair: Pair) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    return tvl1(*pair, preset), time.perf_counter() - start


def video_pairs(videos: Path, per_video: int) -> Iterator[Pair]:
    """Consecutive frames at 340x256, from the middles of equal parts of each video."""
    for entry in list_entries(videos):
        frames = [
            cv2.cvtColor(resize(frame, (340, 256)), cv2.COLOR_RGB2GRAY)
            for frame in (decoded.convert() for decoded in decode_frames(entry.path))
        ]
        for k in range(per_video):
            i = (len(frames) - 1) * (2 * k + 1) // (2 * per_video)
            yield frames[i], frames[i + 1]


def distance(flow: np.ndarray, truth: np.ndarray) -> float:
    """The mean end-point error, over the pixels whose true flow is known."""
    known = (np.abs(truth) < 1e9).all(-1)
    return float(np.linalg.norm(flow[known] - truth[known], axis=-1).mean())


def compare_speed(solvers: dict[str, Solver], pairs: list[Pair]) -> dict[str, dict[str, float]]:
    for solve in solvers.values():
        solve(pairs[0])  # Compiles, and warms the caches.
    runs = [{name: solve(pair) for name, solve in solvers.items()} for pair in pairs]
    ms = {name: 1000 * float(np.mean([run[name][1] for run in runs])) for name in solvers}
    print(f"{len(pairs)} pairs at 340x256   ms/pair   speed   px from OpenCV (mean, worst pair)")
    results = {}
    for name in solvers:
        apart = [distance(run[name][0], run["opencv"][0]) for run in runs]
        speed, mean = ms["opencv"] / ms[name], float(np.mean(apart))
        print(f"{name:20}{ms[name]:9.1f}{speed:7.1f}x{mean:9.4f}{max(apart):9.4f}")
        results[name] = {"ms": ms[name], "speed": speed, "distance": mean}
    return results


def compare_error(solvers: dict[str, Solver], folder: Path) -> dict[str, float]:
    print(f"\n{'Middlebury error, px':20}" + "".join(f"{name:>11}" for name in solvers))
    errors = {}
    for file in sorted(folder.glob("*/flow10.flo")):
        first, second = (
            np.asarray(cv2.imread(str(file.with_name(f"frame{n}.png")), cv2.IMREAD_GRAYSCALE))
            for n in (10, 11)
        )
        truth = np.asarray(cv2.readOpticalFlow(str(file)))
        errors[file.parent.name] = [
            distance(s((first, second))[0], truth) for s in solvers.values()
        ]
    errors["mean"] = np.mean(list(errors.values()), axis=0).tolist()
    for scene, row in errors.items():
        print(f"{scene:20}" + "".join(f"{error:11.3f}" for error in row))
    return dict(zip(solvers, errors["mean"], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="a video, a folder or a list")
    parser.add_argument("--middlebury", type=Path, help="a folder of scenes with flow10.flo")
    parser.add_argument("--pairs", type=int, default=4, help="per video")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with opencv() as peer:
        solvers: dict[str, Solver] = {"opencv": peer}
        solvers |= {preset: partial(ours, preset) for preset in PRESETS}
        speed = compare_speed(solvers, list(video_pairs(args.videos, args.pairs)))
        error = compare_error(solvers, args.middlebury) if args.middlebury else None
    print(json.dumps({"videos": speed, "middlebury": error}))


if __name__ == "__main__":
    main()
