"""The steps of gpu_check.py, which runs each in a temporary folder. Each yields rows."""

import copy
import csv
import json
import logging
import os
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import cv2
import numpy as np
import torch
from gpu_check import Row
from render import render_set
from safetensors.numpy import load_file
from torch.distributed import run as launcher

import tsda
from tsda import cli
from tsda.models import replay
from tsda.models.bninception import BNInception

Result = TypeVar("Result")

STEP, DEVICE, ROWS = sys.argv[1:]
ON_GPU = DEVICE == "cuda"

WIDTH, HEIGHT = (340, 256) if ON_GPU else (80, 64)
CROP = 224 if ON_GPU else 64
SOURCE, TARGET = "clips/day", "clips/night"
FEW = "few.csv"  # Target clips that the CPU scores too.

# Each is well above what rounding gives on a CPU.
FLOW_LIMIT = 0.02  # Mean, in pixels.
STORED_LIMIT = 0.5  # Mean, in grey levels.
GRADIENT_LIMIT = 0.03  # Of the worst tensor, relative.
SCORE_LIMITS = {"fp32": 0.02, "bf16": 0.2}  # Of the worse stream, relative.
CONFIDENCE_LIMIT = 0.02
LOSS_LIMIT = 0.05  # Relative. A GPU adds in no fixed order.

QUICK: dict[str, Any] = {"frozen.pretrained": None, "extraction.size": (WIDTH, HEIGHT)}
PAPER: dict[str, Any] = {"model.pretrained": None, "epochs": 2, "stage1": 0.5}
if ON_GPU:
    PAPER |= {"epoch_size": 96, "workers": 4}
else:
    QUICK |= {"frozen.snippets": 2}
    PAPER |= {"epoch_size": 4, "workers": 1, "batch_size": 8, "extraction.size": (WIDTH, HEIGHT)}
    PAPER |= {"inputs.crop": CROP, "inputs.short_side": CROP, "inputs.snippets": 1}
PAPER |= {"test.snippets": 2, "extraction.preset": "fast"}


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def compared(
    check: str,
    work: Callable[[str], Result],
    distance: Callable[[Result, Result], float],
    limit: float,
    against_itself: bool = not ON_GPU,
) -> Row:
    """`work` gets a device: first the one under test, then "reference", which is the CPU."""
    ours, seconds = timed(partial(work, DEVICE))
    with mock.patch.dict(os.environ, TSDA_CACHE="reference-cache"):  # Or it would reuse our work.
        expected, cpu_seconds = timed(partial(work, "reference"))
    return Row(check, seconds, cpu_seconds, float(distance(ours, expected)), limit, against_itself)


def device_of(side: str) -> Any:
    return "cpu" if side == "reference" else side


def mean_distance(ours: np.ndarray, expected: np.ndarray) -> float:
    return float(np.abs(ours - expected).mean())


def largest_distance(ours: np.ndarray, expected: np.ndarray) -> float:
    return float(np.abs(ours - expected).max())


def relative_distance(ours: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(ours - expected) / np.linalg.norm(expected))


def worst_distance(ours: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """Relative, so that large arrays hide no fault in small ones."""
    return np.max([relative_distance(*pair) for pair in zip(ours, expected, strict=True)])


def extract(videos: str, out: str, preset: str, device: str) -> None:
    options = ["--preset", preset, "--device", device, "--size", f"{WIDTH}x{HEIGHT}"]
    if code := cli.main(["extract-flow", videos, out, *options]):
        sys.exit(code)


def clips() -> Iterator[Row]:
    """On the CPU, so that the networks are checked even where Numba cannot use the GPU."""
    render_set(Path("videos"), clips_per_class=3)
    extract("videos", "clips", "fast", "cpu")
    few = sorted(Path(TARGET).glob("*/00.clip"))
    Path(FEW).write_text("path,label\n" + "".join(f"{c},{c.parent.name}\n" for c in few))
    yield from ()


def flow() -> Iterator[Row]:
    noise = np.random.default_rng(0).random((HEIGHT + 2, WIDTH + 3), np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), 1.5)
    ground = np.interp(smooth, (smooth.min(), smooth.max()), (0, 255)).astype(np.uint8)

    def one_pair(preset: str, side: str) -> np.ndarray:
        return tsda.flow.tvl1(ground[2:, 3:], ground[:-2, :-3], preset, device_of(side))

    def stored(preset: str, side: str) -> np.ndarray:
        out = Path(f"flow-{preset}-on-{side}")
        extract("videos/night/spin", str(out), preset, device_of(side))
        images = []
        for path in sorted(out.glob("*.clip")):
            with zipfile.ZipFile(path) as clip:
                files = [clip.read(n) for n in sorted(clip.namelist()) if n.startswith("flow_")]
            images += [
                cv2.imdecode(np.frombuffer(f, np.uint8), cv2.IMREAD_GRAYSCALE) for f in files
            ]
        return np.array(images, np.float32)

    for preset in tsda.flow.PRESETS:
        for side in (DEVICE, "reference"):  # Compile.
            one_pair(preset, side)
        check = f"tvl1, {preset}: pixels"
        yield compared(check, partial(one_pair, preset), mean_distance, FLOW_LIMIT)
        check = f"extract-flow, {preset}: grey levels"
        yield compared(check, partial(stored, preset), mean_distance, STORED_LIMIT)


def gradients() -> Iterator[Row]:
    """With the channels last, as in training, against the CPU's plain layout."""
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    start, images = BNInception().eval(), torch.randn(4, 3, CROP, CROP)

    def backward(side: str) -> list[np.ndarray]:
        layout = torch.contiguous_format if side == "reference" else torch.channels_last
        place: dict[str, Any] = {"device": device_of(side), "memory_format": layout}
        network = copy.deepcopy(start).to(**place)
        torch.cat(network(images.to(**place)), 1).square().mean().backward()
        return [p.grad.cpu().numpy() for p in network.parameters() if p.grad is not None]

    backward(DEVICE)  # Start CUDA.
    yield compared("BN-Inception: gradients", backward, worst_distance, GRADIENT_LIMIT, False)


def train(config: str, options: dict[str, Any], run: str, resume: bool = False) -> Path:
    options = options | {"device": DEVICE}
    return tsda.train(
        config, source=SOURCE, target=TARGET, work_dir=run, resume=resume, cfg_options=options
    )


def graphs() -> Iterator[Row]:
    """Training with recorded passes, against the same device without them."""
    options: dict[str, Any] = {"model.pretrained": None, "epochs": 2, "stage1": 0.5, "workers": 0}
    options |= {"batch_size": 8, "inputs.snippets": 1, "extraction.size": (WIDTH, HEIGHT)}
    options |= {"epoch_size": 16} if ON_GPU else {"epoch_size": 4, "inputs.crop": 32}

    def weights(config: str, precision: str, side: str) -> list[np.ndarray]:
        pixels = 0 if side == "reference" else replay.MOST_PIXELS
        # With this cache, plain passes add their gradients in bf16, and recorded ones in fp32.
        torch.set_autocast_cache_enabled(side == "cuda")
        with (
            mock.patch.object(replay, "MOST_PIXELS", pixels),
            mock.patch.object(replay._Replay, "apply", wraps=replay._Replay.apply) as replayed,
        ):
            model = train(config, options | {"precision": precision}, f"{config}-{side}")
        if ON_GPU and pixels and not replayed.called:
            sys.exit(f"{config} replayed no pass")
        return [tensor for _, tensor in sorted(load_file(model).items()) if tensor.any()]

    for config, precision in (("spcan_small", "fp32"), ("vicatda_small", "bf16")):
        check, work = (
            f"{config}: graphs in {precision}, weights",
            partial(weights, config, precision),
        )
        yield compared(check, work, worst_distance, GRADIENT_LIMIT)._replace(cpu_seconds=None)


def used(name: str, model: Path) -> Iterator[Row]:
    """Test and predict with a model, against the CPU in fp32."""

    def logits(precision: str, side: str) -> list[np.ndarray]:
        out = Path(f"{name}-{precision}-{side}")
        options = {"device": device_of(side), "workers": 0, "precision": precision}
        if side == "reference":
            options["precision"] = "fp32"
        tsda.test(model, target=FEW, work_dir=out, cfg_options=options)
        with (out / "scores.csv").open() as file:
            rows = list(csv.DictReader(file))
        return [
            np.array([float(row[key]) for row in rows for key in row if key.startswith(stream)])
            for stream in ("rgb:", "flow:")
        ]

    def confidences(side: str) -> np.ndarray:
        predictor = tsda.load(model, device_of(side), "fp32")
        labelled = predictor.predict_all("videos/night/spin/00.mp4", f"{TARGET}/slide/00.clip")
        return np.array([prediction.confidence for prediction in labelled.require_all()])

    for precision, limit in SCORE_LIMITS.items():
        check, same = f"{name}: test in {precision}, logits", precision == "fp32" and not ON_GPU
        yield compared(check, partial(logits, precision), worst_distance, limit, same)
    yield compared(f"{name}: predict, confidence", confidences, largest_distance, CONFIDENCE_LIMIT)


def quick() -> Iterator[Row]:
    model, seconds = timed(partial(train, "quick", QUICK, "quick"))
    yield Row("quick: train", seconds)
    yield from used("quick", model)


def paper() -> Iterator[Row]:
    """One epoch of each stage. Training itself refuses a loss that is not finite."""
    for precision in ("bf16", "fp32"):
        options = PAPER | {"precision": precision}
        model, seconds = timed(partial(train, "ts_spcan_u2h", options, precision))
        yield Row(f"ts_spcan_u2h: train in {precision}", seconds)
    yield from used("ts_spcan_u2h", model)


class Stopped(Exception):
    pass


def resume() -> Iterator[Row]:
    """Stop after the first epoch, go on, and compare with an unbroken run."""

    def stop_after_a_checkpoint(record: logging.LogRecord) -> bool:
        if Path("resumed/checkpoint.pt").exists():
            raise Stopped
        return True

    def losses(model: Path) -> np.ndarray:
        lines = model.with_name("records.jsonl").read_text().splitlines()
        return np.array([loss for line in lines for loss in json.loads(line)["losses"].values()])

    run = partial(train, "ts_spcan_u2h", PAPER | {"precision": "fp32"})
    unbroken = run("fp32", resume=True)  # The step `paper` has finished it, if that ran.
    log = logging.getLogger("tsda")
    log.addFilter(stop_after_a_checkpoint)
    try:
        run("resumed")
    except Stopped:
        log.removeFilter(stop_after_a_checkpoint)
    else:
        sys.exit("the run was not stopped, so there is nothing to resume")
    model, seconds = timed(partial(run, "resumed", resume=True))
    difference = relative_distance(losses(model), losses(unbroken))
    yield Row("ts_spcan_u2h: resume, losses", seconds, None, difference, LOSS_LIMIT)


def torchrun() -> Iterator[Row]:
    """One process, so nothing is exchanged over NCCL."""
    options = PAPER | {"device": DEVICE, "epochs": 1, "batch_size": 8, "epoch_size": 8}
    command = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    command += ["--local-addr", "127.0.0.1", "--nproc-per-node", "1", "-m", "tsda", "train"]
    command += ["tsn_u2h", "--source", SOURCE, "--target", FEW, "--work-dir", "torchrun"]
    command += ["--cfg-options", *(f"{key}={value}" for key, value in options.items())]
    _, seconds = timed(partial(launcher.main, command))
    yield Row("tsn_u2h: train under torchrun", seconds)


def report() -> None:
    """Row by row, so that a later fault loses none."""
    for row in globals()[STEP]():
        with open(ROWS, "a") as file:
            print(json.dumps(row), file=file)


if __name__ == "__main__":
    sys.exit(cli.exit_code(report))
