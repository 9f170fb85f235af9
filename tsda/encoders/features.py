"""Run an encoder over clips, and keep the features in the user's cache."""

import hashlib
import inspect
import linecache
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from torch import Tensor

from tsda import cache
from tsda.console import log, progress_bar
from tsda.datasets.excerpts import Excerpt
from tsda.encoders.base import Encoder
from tsda.errors import InputError
from tsda.files import cache_folder, sweep, write_bytes
from tsda.media.clip import Clip
from tsda.media.store import StoredClip
from tsda.runtime import Runtime
from tsda.weights import weights_digest

FORMAT = 2  # Raise it whenever the arithmetic of one of our encoders changes.

GPU_BATCH = 32  # Clips.

_digests: WeakKeyDictionary[Encoder, str] = WeakKeyDictionary()  # Their weights never change.


@torch.no_grad()
def require_working(name: str, encoder: Encoder) -> None:
    """By a trial on two grey clips, a square one and a wide one."""
    reader = encoder.reader
    shape = reader.snippets, reader.planes, reader.short_side
    clips = [torch.full((*shape, n * reader.short_side), 128, dtype=torch.uint8) for n in (1, 2)]
    try:
        rows = encoder(clips)
    except Exception as error:  # It may be the user's own code.
        raise InputError(
            f"the encoder {name} does not run ({error!r}): {encoder.entry()}"
        ) from None
    if not isinstance(rows, Tensor) or rows.ndim != 2 or len(rows) != len(clips):
        raise InputError(f"the encoder {name} must return a tensor with one row for each clip")


def features(encoder: Encoder, runtime: Runtime, clips: Sequence[Clip]) -> Tensor:
    return torch.from_numpy(np.stack(list(encode(encoder, runtime, clips))))


def encode(encoder: Encoder, runtime: Runtime, clips: Sequence[Clip]) -> Iterator[np.ndarray]:
    """On a CPU each core takes a clip of its own, which is faster than sharing a batch."""
    read, threads = runtime.loader.map(encoder.reader.whole, clips), torch.get_num_threads()
    encoder.to(runtime.device)

    def run(*batch: Tensor) -> np.ndarray:
        with torch.no_grad(), runtime.autocast():
            return (
                encoder([snippets.to(runtime.device) for snippets in batch]).float().cpu().numpy()
            )

    if runtime.device.type == "cuda" or len(clips) == 1:
        while batch := list(islice(read, GPU_BATCH)):
            yield from run(*batch)
        return
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            pending: deque[Future[np.ndarray]] = deque()
            for snippets in read:
                pending.append(pool.submit(run, snippets))
                if len(pending) > 2 * threads:
                    yield from pending.popleft().result()
            for job in pending:
                yield from job.result()
    finally:
        torch.set_num_threads(threads)


def cached_features(encoder: Encoder, runtime: Runtime, clips: Sequence[Clip]) -> Tensor:
    """A row per clip. Its file is named by the encoder and by the very images that went in."""
    folder = _folder(encoder, runtime)
    files = [folder / f"{_fingerprint(encoder, clip)}.safetensors" for clip in clips]
    cache.use(files)
    rows: dict[Path, np.ndarray] = {}
    for file in files:
        with suppress(FileNotFoundError, SafetensorError):
            rows[file] = load_file(file)["features"]
    if new := {file: clip for file, clip in zip(files, clips, strict=True) if file not in rows}:
        are_many = not isinstance(clips[0], Excerpt)  # Those come a few at a time.
        if are_many:
            log.info(f"Computing the {encoder.kind} features of {len(new)} clips")
            sweep(folder)
        title = f"Encoding {encoder.reader.modality}"
        with progress_bar(title, len(new), shown=are_many) as advance:
            for file, row in zip(new, encode(encoder, runtime, [*new.values()]), strict=True):
                if not np.isfinite(row).all():
                    raise InputError(
                        f"{new[file].path}: its {encoder.kind} features are not finite"
                    )
                rows[file] = row
                write_bytes(file, save({"features": row}))
                advance(1)
    return torch.from_numpy(np.stack([rows[file] for file in files]))


def _folder(encoder: Encoder, runtime: Runtime) -> Path:
    if encoder not in _digests:
        _digests[encoder] = weights_digest(encoder)
    facts = [encoder.entry(), encoder.reader, runtime.bf16, _digests[encoder]]
    for kind in type(encoder).__mro__:
        if kind.__module__.partition(".")[0] not in ("tsda", "torch", "builtins"):
            facts.append(_source(kind))  # A user may edit theirs at any time.
    key = hashlib.sha256(str(facts).encode())
    return cache_folder() / f"features-{FORMAT}" / key.hexdigest()[:32]


def _source(kind: type) -> list[list[str]]:
    """The text of the files, or of the notebook's cells, that hold this class's methods."""
    methods = filter(inspect.isfunction, vars(kind).values())
    files = {inspect.unwrap(method).__code__.co_filename for method in methods}
    return [linecache.getlines(file) for file in sorted(files)]


def _fingerprint(encoder: Encoder, clip: Clip) -> str:
    if not isinstance(clip, StoredClip | Excerpt):
        return clip.identity
    modality = encoder.reader.modality
    return clip.digest(modality, encoder.reader.evaluated(clip.count(modality)))
