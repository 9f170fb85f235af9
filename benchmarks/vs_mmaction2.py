"""Clips a second of source-only TSN ResNet-50, RGB and flow, against mmaction2's stock recipes.

Each side runs in a process of its own, on all cores, from random weights, on the same clips under
made-up labels. Training is timed over its second epoch. The last line is the ratios as JSON.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

from hardware import describe_hardware
from peers import mmaction2_environment
from timing import epoch_seconds, shipped_config

from tsda.cli import exit_code
from tsda.cli.arguments import positive
from tsda.datasets.clips import TrainingData
from tsda.datasets.listing import list_entries
from tsda.engine.loop import Loop
from tsda.flow.extract import extract_videos
from tsda.media.clip import Clip, Modality
from tsda.media.store import Extraction, open_clip
from tsda.models.model import Scorer
from tsda.ranks import usable_cores
from tsda.runtime import choose_runtime
from tsda.trainers.paper import PaperTrainer

SETTINGS = Extraction(preset="fast")
STREAMS: list[Modality] = ["rgb", "flow"]

Seconds = dict[str, float]  # For "train" and "test".


def prepare(args: argparse.Namespace, folder: Path) -> None:
    """Extract once, untimed, in each side's own layout. mmaction2 decodes RGB from the videos."""
    videos = [entry.path.resolve() for entry in list_entries(args.videos)][: args.clips]
    extract_videos({v: folder / f"{n}.clip" for n, v in enumerate(videos)}, SETTINGS).require_all()
    for n, video in enumerate(videos):
        shutil.unpack_archive(folder / f"{n}.clip", folder / str(n), "zip")  # As rawframes.
        (folder / f"{n}{video.suffix}").symlink_to(video)  # Its lists cannot hold spaces.
    for part, count in (("train", args.clips), ("test", args.test_clips)):
        rows = [(n, k % 2) for k, n in enumerate(islice(cycle(range(len(videos))), count))]
        lines = {
            "rgb": [f"{n}{videos[n].suffix} {y}\n" for n, y in rows],
            "flow": [f"{n} {open_clip(folder / str(n)).count('flow')} {y}\n" for n, y in rows],
        }
        for modality in STREAMS:
            (folder / f"{part}_{modality}.txt").write_text("".join(lines[modality]))


def ours(modality: Modality, folder: Path, batch: int, precision: str) -> Seconds:
    def clips(part: str) -> list[Clip]:
        lines = (folder / f"{part}_flow.txt").read_text().splitlines()
        return [open_clip(folder / f"{line.split()[0]}.clip") for line in lines]

    config = shipped_config(
        "tsn_u2h",
        model={"backbone": "resnet50", "pretrained": None, "partial_bn": False},
        batch_size=2 * batch,  # Source-only trains on the source half.
        epochs=2,
    )
    runtime, source = choose_runtime("auto", precision, None), clips("train")
    data = TrainingData(["a", "b"], source, [k % 2 for k in range(len(source))], [], SETTINGS)
    config = config.model_copy(update={"streams": {modality: config.streams[modality]}})
    trainer = PaperTrainer(config, "video", 2, runtime, {})
    loop = Loop(trainer.streams, data, config)
    _, train = epoch_seconds(loop, 1), epoch_seconds(loop, 2)
    tested, start = clips("test"), time.perf_counter()
    model = trainer.result(data).model
    model.logits(Scorer(model, runtime).features(tested))
    return {"train": train, "test": time.perf_counter() - start}


def theirs(modality: Modality, folder: Path, batch: int, precision: str) -> Seconds:
    script = Path(__file__).with_name("mmaction2_tsn.py")
    command = [sys.executable, script, modality, folder, batch, usable_cores(), precision]
    env = mmaction2_environment()
    subprocess.run(list(map(str, command)), env=env, stdout=subprocess.DEVNULL, check=True)
    return json.loads((folder / "seconds.json").read_text())


def compare(args: argparse.Namespace, folder: Path) -> None:
    precision = "bf16" if choose_runtime("auto", args.precision, 0).bf16 else "fp32"
    sides = {f"tsda {precision}": (ours, precision), f"mmaction2 {precision}": (theirs, precision)}
    sides["mmaction2 fp32"] = theirs, "fp32"
    prepare(args, folder)
    counts = {"train": args.clips, "test": args.test_clips}
    totals = {name: dict.fromkeys(counts, 0.0) for name in sides}
    print(f"{describe_hardware()}, {usable_cores()} cores; batch {args.batch}")
    print(f"{'Clips a second':22}{'train':>8}{'test':>8}", flush=True)
    for modality in STREAMS:
        for name, (side, its_precision) in sides.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                seconds = process.submit(side, modality, folder, args.batch, its_precision).result()
            rates = "".join(f"{counts[part] / seconds[part]:8.3f}" for part in counts)
            print(f"{name:17}{modality:5}{rates}", flush=True)
            totals[name] = {part: totals[name][part] + seconds[part] for part in counts}

    def ratios(name: str) -> dict[str, float]:
        return {p: round(totals[name][p] / totals[f"tsda {precision}"][p], 2) for p in counts}

    print(f"With mmaction2 at our precision, {precision}: {ratios(f'mmaction2 {precision}')}")
    print(json.dumps(ratios("mmaction2 fp32")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="a video, a folder or a list")
    parser.add_argument("--batch", type=positive, default=8, help="clips a step")
    parser.add_argument("--steps", type=positive, default=2, help="in an epoch")
    parser.add_argument("--test-clips", type=positive, default=1, metavar="N")
    parser.add_argument("--precision", choices=("auto", "fp32", "bf16"), default="auto")
    args = parser.parse_args()
    args.clips = args.batch * args.steps
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(exit_code(lambda: compare(args, Path(folder))))


if __name__ == "__main__":
    main()
