"""Render a synthetic two-domain action set as real video files."""

from pathlib import Path

import av
import cv2
import numpy as np

from tsda.files import write_csv

ACTIONS = ("bounce", "pulse", "slide", "spin")
DOMAINS = ("day", "night")
WIDTH, HEIGHT, FRAMES, FPS = 80, 64, 20, 10
ZOOM = 4  # Shapes are drawn larger and scaled down, for motion finer than a pixel.
SIZE = WIDTH * ZOOM, HEIGHT * ZOOM
RECORDING = "night.mp4"
EVENTS_PER_CLASS = 3
EMPTY_FRAMES = 15, 45  # Between two events.
SWAY = 6  # Of the recording's camera, in drawn pixels.


def render_set(folder: Path, clips_per_class: int) -> None:
    """Write `folder/<domain>/<action>/<number>.mp4`."""
    for d, domain in enumerate(DOMAINS):
        for a, action in enumerate(ACTIONS):
            (folder / domain / action).mkdir(parents=True, exist_ok=True)
            for number in range(clips_per_class):
                frames = _clip(action, domain == "night", np.random.default_rng([d, a, number]))
                _write(folder / domain / action / f"{number:02d}.mp4", frames)


def render_recording(folder: Path) -> None:
    """A minute by night, in which little happens; and `events.csv`, which says what does."""
    rng = np.random.default_rng(0)
    ground, frames = _ground(True, rng), list[np.ndarray]()
    rows: list[tuple[object, ...]] = [("path", "start", "end", "label")]

    def add(images: list[np.ndarray]) -> None:
        for image in images:
            sway = SWAY * np.sin(len(frames) / np.array([9, 14]))
            frames.append(_filmed(image, sway, True, rng))

    for action in rng.permutation(ACTIONS * EVENTS_PER_CLASS).tolist():
        add([ground] * rng.integers(*EMPTY_FRAMES))
        rows.append((RECORDING, len(frames) / FPS, (len(frames) + FRAMES) / FPS, action))
        add(_acted(ground, action, True, rng))
    add([ground] * EMPTY_FRAMES[0])
    folder.mkdir(parents=True)
    _write(folder / RECORDING, frames)
    write_csv(folder / "events.csv", rows)


def _clip(action: str, night: bool, rng: np.random.Generator) -> list[np.ndarray]:
    """By day, a dark shape on a bright ground. By night, a dim one, noise and a drifting camera."""
    images = _acted(_ground(night, rng), action, night, rng)
    drift = rng.uniform(-2.5, 2.5, 2) * night
    return [_filmed(own, drift * (t - FRAMES / 2), night, rng) for t, own in enumerate(images)]


def _ground(night: bool, rng: np.random.Generator) -> np.ndarray:
    low, high = (10, 70) if night else (150, 250)
    return cv2.resize(rng.uniform(low, high, (8, 10, 3)), SIZE, interpolation=cv2.INTER_CUBIC)


def _acted(
    ground: np.ndarray, action: str, night: bool, rng: np.random.Generator
) -> list[np.ndarray]:
    colour = (rng.uniform(90, 150, 3) if night else rng.uniform(0, 110, 3)).tolist()
    centre = np.array(SIZE) * rng.uniform(0.42, 0.58, 2)
    radius, start, speed = rng.uniform(36, 50), rng.uniform(0, 2 * np.pi), rng.uniform(0.35, 0.5)
    images = [ground.copy() for _ in range(FRAMES)]
    for t, image in enumerate(images):
        _draw(image, action, centre, radius, start + speed * t, colour)
    return images


def _filmed(
    image: np.ndarray, shift: np.ndarray, night: bool, rng: np.random.Generator
) -> np.ndarray:
    move = np.column_stack([np.eye(2), shift])
    image = cv2.warpAffine(image, move, SIZE, borderMode=cv2.BORDER_REFLECT)
    image = cv2.resize(image, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    noisy = image + rng.normal(0, 4 if night else 1, image.shape)
    return noisy.clip(0, 255).astype(np.uint8)


def _draw(
    image: np.ndarray,
    action: str,
    centre: np.ndarray,
    radius: float,
    phase: float,
    colour: list[float],
) -> None:
    """A bouncing ball, a pulsing ring, a sliding box or a spinning bar."""

    def at(x: float, y: float) -> tuple[int, int]:
        return round(centre[0] + x), round(centre[1] + y)

    swing = np.sin(phase)
    if action == "bounce":
        cv2.circle(image, at(0, 36 * swing), round(radius), colour, cv2.FILLED)
    elif action == "pulse":
        cv2.circle(image, at(0, 0), round(radius * (1.2 + 0.45 * swing)), colour, 18)
    elif action == "slide":
        corners = at(36 * swing - radius, -radius), at(36 * swing + radius, radius)
        cv2.rectangle(image, *corners, colour, cv2.FILLED)
    else:
        x, y = 1.5 * radius * np.cos(phase / 2), 1.5 * radius * np.sin(phase / 2)
        cv2.line(image, at(-x, -y), at(x, y), colour, 26)


def _write(path: Path, frames: list[np.ndarray]) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=FPS)
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = WIDTH, HEIGHT, 400_000
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())
