"""Synthetic recordings: a square that crosses a fixed scene, by a script."""

import av
import numpy as np
from helpers import texture

from tsda.files import write_csv

FPS, SIDE = 25, 16
WAYS = {"across": (1, 0), "down": (0, 1), "lying": (0, 0), "slanting": (1, 1)}
TINTS = {"across": (1, 0.6, 0.3), "down": (0.3, 0.6, 1), "lying": (0.3, 1, 0.3)}
SCRIPT = [
    (None, 1),
    ("across", 1.6),
    (None, 1.4),
    ("down", 1.4),
    (None, 0.6),
    ("down", 1.4),
    (None, 1),
]


def pictures(script, seed=0, pan=0):
    """Each part is an action, or None for the empty scene, with its seconds."""
    rng, ground = np.random.default_rng(seed), texture(72, 96, seed) // 2
    count = 0
    for action, seconds in script:
        frames = round(seconds * FPS)
        square = texture(SIDE, SIDE, rng.integers(999))[..., None] * TINTS.get(action, (1, 1, 1))
        for t in range(frames):
            image = np.roll(ground, pan * count, 1)[..., None].repeat(3, 2).astype(float)
            if action:
                left, top = (np.array([40, 28]) + np.multiply(WAYS[action], t - frames // 2)) % (
                    96 - SIDE,
                    72 - SIDE,
                )
                image[top : top + SIDE, left : left + SIDE] = square
            count += 1
            yield (image + rng.normal(0, 1, image.shape)).clip(0, 255).astype(np.uint8)


def events_of(script):
    ends = np.cumsum([seconds for _, seconds in script])
    return [
        (end - own[1], end, own[0])
        for own, end in zip(script, ends.tolist(), strict=True)
        if own[0]
    ]


def write(path, images, times=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options={"fflags": "+bitexact"}) as container:
        options = {"crf": "12", "preset": "ultrafast", "g": "25", "threads": "1"}
        stream = container.add_stream("libx264", FPS, options)
        stream.codec_context.width, stream.codec_context.height = 96, 72
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts = number if times is None else round(times(number / FPS) * FPS)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_clips(folder, classes=("across", "down")):
    for name in classes:
        for n in range(5):
            write(folder / name / f"{n}.mp4", pictures([(name, 1.4)], seed=10 + n))
    return folder


def write_recordings(folder, *scripts, seed=0, pan=0):
    """With their table, which is returned."""
    rows = [("path", "start", "end", "label")]
    for number, script in enumerate(scripts):
        write(folder / f"{number}.mp4", pictures(script, seed + number, pan))
        rows += [(f"{number}.mp4", *own) for own in events_of(script) or [("", "", "")]]
    write_csv(folder / "events.csv", rows)
    return folder / "events.csv"


def assert_like(events, script, within=0.6):
    """`events` may be rows."""
    rows = [own if isinstance(own, dict) else own.as_row() for own in events]
    true = events_of(script)
    assert [row["label"] for row in rows] == [label for *_, label in true]
    found = [[float(row["start"]), float(row["end"])] for row in rows]
    np.testing.assert_allclose(found, [own[:2] for own in true], atol=within)
