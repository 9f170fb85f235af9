"""Frozen features of clips, computed once and kept in the user's cache."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from tsda.console import progress_bar
from tsda.engine.runtime import Runtime
from tsda.files import cache_folder, sweep, write_bytes
from tsda.media.clip import Clip
from tsda.media.store import StoredClip
from tsda.models.encoder import Encoder

FORMAT = 1  # Raise it whenever an encoder's arithmetic changes.

# On a CPU, batches gain little, and would make a clip's last bits depend on its company.
CLIPS_PER_PASS = {"cpu": 1, "cuda": 32}


@torch.no_grad()
def encode(encoder: Encoder, runtime: Runtime, clips: Sequence[Clip]) -> Iterator[np.ndarray]:
    read, size = (
        runtime.loader.map(encoder.reader.whole, clips),
        CLIPS_PER_PASS[runtime.device.type],
    )
    encoder.to(runtime.device)
    while batch := [snippets.to(runtime.device) for snippets in islice(read, size)]:
        with runtime.autocast():
            features = encoder(batch)
        yield from features.cpu().numpy()


def cached_features(encoder: Encoder, runtime: Runtime, clips: Sequence[Clip]) -> list[np.ndarray]:
    """A row per clip. Its file is named by the encoder and by the very images that went in."""
    folder = _folder(encoder, runtime)
    files = [folder / f"{_fingerprint(encoder, clip)}.safetensors" for clip in clips]
    rows: dict[Path, np.ndarray] = {}
    for file in files:
        with suppress(FileNotFoundError, SafetensorError):
            rows[file] = load_file(file)["features"]
    if new := {file: clip for file, clip in zip(files, clips, strict=True) if file not in rows}:
        sweep(folder)
        with progress_bar(f"Encoding {encoder.reader.modality}", len(new)) as advance:
            for file, row in zip(new, encode(encoder, runtime, [*new.values()]), strict=True):
                rows[file] = row
                write_bytes(file, save({"features": row}))
                advance(1)
    return [rows[file] for file in files]


def _folder(encoder: Encoder, runtime: Runtime) -> Path:
    key = hashlib.sha256(f"{encoder} {encoder.reader} {runtime.bf16}".encode())
    for tensor in encoder.state_dict().values():
        key.update(tensor.cpu().numpy().tobytes())
    return cache_folder() / f"features-{FORMAT}" / key.hexdigest()[:32]


def _fingerprint(encoder: Encoder, clip: Clip) -> str:
    if not isinstance(clip, StoredClip):
        return clip.identity
    modality = encoder.reader.modality
    return clip.digest(modality, encoder.reader.evaluated(clip.count(modality)))
