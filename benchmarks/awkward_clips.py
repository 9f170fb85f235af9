"""Clips made from real ones: near copies, and cameras that show nothing."""

from collections.abc import Callable
from pathlib import Path

import av
import numpy as np

FPS = 30
NOISE = 3  # Of a sensor, in grey levels.
COPY_QUALITY, QUALITY = 30, 18  # H.264's crf.

Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _near_copy(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A little shorter, cropped, and lighter or darker."""
    start, top, left = rng.integers(1, 5), *rng.integers(1, 9, 2)
    return frames[start:, top:, left:] * rng.uniform(0.9, 1.1)


def _with_noise(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return frames + rng.normal(0, NOISE, frames.shape)


def _held(picture: np.ndarray, frames: np.ndarray) -> np.ndarray:
    return np.broadcast_to(picture, frames.shape)


CHANGES: dict[str, Change] = {
    "copy": _near_copy,
    "black": lambda frames, rng: 0 * frames,
    "covered": lambda frames, rng: _with_noise(np.full(frames.shape, rng.uniform(5, 200)), rng),
    "frozen": lambda frames, rng: _held(frames[len(frames) // 2], frames),
    # Whoever moves is left out of the median.
    "empty": lambda frames, rng: _with_noise(_held(np.median(frames, 0), frames), rng),
}


def write_changed(clip: Path, change: str, seed: int, out: Path) -> Path:
    """Unless `out` is there already."""
    if out.exists():
        return out
    with av.open(clip) as video:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])
    frames = CHANGES[change](frames, np.random.default_rng(seed)).clip(0, 255).astype(np.uint8)
    height, width = (side - side % 2 for side in frames.shape[1:3])
    out.parent.mkdir(parents=True, exist_ok=True)
    unfinished = out.with_suffix(".part")
    with av.open(unfinished, "w", format="mp4") as video:
        quality = COPY_QUALITY if change == "copy" else QUALITY
        stream = video.add_stream("libx264", FPS, {"crf": str(quality), "threads": "1"})
        stream.width, stream.height = width, height
        for frame in frames[:, :height, :width]:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame))))
        video.mux(stream.encode())
    return unfinished.replace(out)
