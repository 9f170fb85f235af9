"""Recordings made from trimmed clips: spliced ones with known events, and an empty hour."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from tsda.files import write_csv

SIZE, FPS = (320, 240), 30
NOISE = 3  # Of a sensor, in grey levels.
NOISE_PICTURES = 61
RECORDINGS = 2  # Spliced from each domain, which share its clips.
EMPTY_SECONDS = 3, 10  # Between two clips.
OTHER_EVERY = 6  # An action of no class follows so many events.
DRIFT, DRIFT_SECONDS = 0.2, 600  # The share by which the light changes, and its period.
LIGHTS_OFF = 0.4  # Of the brightness.


def spliced(clips: Path, others: Sequence[Path], out: Path) -> Path:
    """The table of recordings in which the clips of these class folders come in random order."""
    table = out / "events.csv"
    if table.exists():
        return table
    rng = np.random.default_rng(0)
    order = rng.permutation(np.array(sorted(clips.glob("*/*"))))
    unused = iter(rng.permutation(np.array(others)))
    rows: list[Sequence[object]] = [("path", "start", "end", "label")]

    def pictures(name: str, own: Sequence[Path]) -> Iterator[np.ndarray]:
        count = 0
        for number, clip in enumerate(own, 1):
            frames = _read(clip)
            before, after = ([_emptied(frames)] * _half_a_pause(rng) for _ in range(2))
            start = count + len(before)
            rows.append((name, start / FPS, (start + len(frames)) / FPS, clip.parent.name))
            if number % OTHER_EVERY == 0:
                after = [*after, *_read(next(unused)), *after]
            count = start + len(frames) + len(after)
            yield from (*before, *frames, *after)

    for number in range(RECORDINGS):
        name = f"{number}.mp4"
        _write(pictures(name, order[number::RECORDINGS].tolist()), out / name)
    write_csv(table, rows)
    return table


def empty(clip: Path, seconds: int, out: Path) -> Path:
    """The table of the clip's scene without its people. The light drifts, and once is switched."""
    if not (table := out / "events.csv").exists():
        scene, times = _emptied(_read(clip)), np.arange(seconds * FPS) / FPS
        light = 1 + DRIFT * np.sin(2 * np.pi * times / DRIFT_SECONDS)
        light[len(light) // 2 :] *= LIGHTS_OFF
        _write((cv2.convertScaleAbs(scene, alpha=own) for own in light), out / "empty.mp4")
        write_csv(table, [("path", "start", "end", "label"), ("empty.mp4", "", "", "")])
    return table


def _half_a_pause(rng: np.random.Generator) -> int:
    return round(rng.uniform(*EMPTY_SECONDS) * FPS / 2)


def _read(clip: Path) -> list[np.ndarray]:
    with av.open(clip) as video:
        return [frame.reformat(*SIZE, "rgb24").to_ndarray() for frame in video.decode(video=0)]


def _emptied(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Whoever moves is left out of the median. Whoever stays, stands still."""
    return np.median(frames[:: len(frames) // 15 + 1], 0).astype(np.uint8)


def _write(pictures: Iterable[np.ndarray], out: Path) -> None:
    rng = np.random.default_rng(1)
    noises = rng.normal(0, NOISE, (NOISE_PICTURES, *SIZE[::-1], 3)).round().astype(np.int16)
    out.parent.mkdir(parents=True, exist_ok=True)
    with av.open(out, "w") as video:
        options = {"crf": "23", "preset": "veryfast", "threads": "1"}
        stream = video.add_stream("libx264", FPS, options)
        stream.codec_context.width, stream.codec_context.height = SIZE
        for picture in pictures:
            noisy = cv2.add(picture, noises[rng.integers(NOISE_PICTURES)], dtype=cv2.CV_8U)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(noisy, np.uint8))))
        video.mux(stream.encode())
