"""One picture of a clip's frames beside their flow, as the networks would see both."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from tsda import limits
from tsda.datasets.excerpts import Cutter
from tsda.datasets.listing import list_entries
from tsda.datasets.sampling import evaluation_starts
from tsda.errors import InputError
from tsda.files import write_bytes
from tsda.flow.drawing import frame_with_flow
from tsda.media.clip import Clip, Modality
from tsda.media.decoder import Decoder
from tsda.media.store import Extraction, is_stored, open_clip

COLUMNS = 2
MOST_FRAMES = 100


def show_flow(video: Path, out: Path, frames: int, settings: Extraction) -> None:
    """A stored clip has its own settings."""
    if out.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"--out: expected a name that ends in .png or .jpg, got {out}")
    limits.check(frames, MOST_FRAMES, "--frames")
    entry, *others = list_entries(video)
    if others:
        raise InputError(f"{video} holds {len(others) + 1} clips: name one")

    def shown(modality: Modality, count: int) -> list[int]:
        return sorted(set(evaluation_starts(count - 1, 1, frames)))

    clip: Clip
    if not is_stored(entry.path):
        decoder = Decoder()
        try:
            bare = list(decoder.frames(entry.path, 0, wanted=()))
            read = partial(decoder.frames, entry.path, settings.size)
            with ThreadPoolExecutor() as pool:
                (clip,) = Cutter(entry.path, settings, shown, pool).cut_reading([bare], read)
        except InputError as error:
            raise InputError(f"{entry.path}: {error}") from None
    else:
        clip = open_clip(entry.path)
    count = clip.count("flow") + 1 if clip.count("flow") else clip.count("rgb")
    cells = [_numbered(frame_with_flow(clip, n, [n]), n + 1) for n in shown("rgb", count)]
    cells += [np.full_like(cells[0], 255)] * (-len(cells) % COLUMNS)
    sheet = np.vstack([np.hstack(cells[n : n + COLUMNS]) for n in range(0, len(cells), COLUMNS)])
    write_bytes(out, cv2.imencode(out.suffix, sheet[..., ::-1])[1].tobytes())


def _numbered(picture: np.ndarray, number: int) -> np.ndarray:
    cell = np.pad(picture, ((20, 4), (4, 4), (0, 0)), constant_values=230)
    return cv2.putText(cell, f"frame {number}", (4, 14), 0, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
