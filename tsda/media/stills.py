"""Read a folder of numbered images, or the frames of a stored clip, as if it were a video."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from tsda.errors import InputError
from tsda.files import digest
from tsda.media.frame_folder import numbered_frames
from tsda.media.frames import Decoded, from_image
from tsda.media.image import read_image
from tsda.media.store import RECORD_NAME, is_stored, open_clip


def read_stills(path: Path) -> Iterator[Decoded]:
    if not is_stored(path):
        for name in _frame_names(path):
            yield from_image(read_image(path / name), None)
        return
    clip = open_clip(path)
    for index in range(clip.count("rgb")):
        seconds = clip.record.time_of(index) if clip.record else None
        yield from_image(clip.read("rgb", [index])[0], seconds)


def content_digest(path: Path) -> str:
    """Of a file, or of all the frames in a folder, whatever they are called."""
    if not path.is_dir():
        return digest(path)
    if not is_stored(path):
        names = _frame_names(path)
    elif (path / RECORD_NAME).exists():
        names = [RECORD_NAME]  # It holds the digest of the video.
    else:
        frames = open_clip(path).series["img"]
        names = [frames.name(index) for index in range(frames.count)]
    return hashlib.sha256("".join(digest(path / name) for name in names).encode()).hexdigest()


def _frame_names(folder: Path) -> list[str]:
    if not (names := numbered_frames(os.listdir(folder))):
        raise InputError(f"{folder}: holds no frames, or their names differ in more than a number")
    return names
