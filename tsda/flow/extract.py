"""Turn many videos into stored clips, on all cores.

The kernel and the JPEG encoder release the GIL, so threads are enough. Each video has a thread that
reads from a decoder and writes; chunks of its frames go to a pool that all videos share. One
long video therefore fills the machine as well as many short ones, in bounded memory.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from tsda import limits
from tsda.allocator import keep_freed_memory
from tsda.console import log, progress_bar
from tsda.errors import InputError, listed
from tsda.files import digest, sweep
from tsda.flow.pyramid import Device, backend
from tsda.flow.stored import flow_images, require_two_frames
from tsda.media import store
from tsda.media.decoder import Decoder, Library
from tsda.media.store import Extraction, Layout, Record
from tsda.ranks import usable_cores
from tsda.schema import NewerFormatError, differences

CHUNK_PIXELS = {"cpu": 2**20, "cuda": 2**24}  # Of the frames in a task.

Files = list[tuple[str, bytes]]


@dataclass
class Outcome:
    extracted: int = 0
    skipped: int = 0
    failed: dict[Path, str] = field(default_factory=dict)  # Each bad video, and why.

    def __str__(self) -> str:
        return f"{self.extracted} videos extracted, {self.skipped} already finished"

    def require_all(self) -> None:
        if self.failed:
            faults = [f"{video}: {why}" for video, why in sorted(self.failed.items())]
            total = self.extracted + self.skipped + len(faults)
            raise InputError(f"{len(faults)} of {total} videos failed:{listed(faults, total)}")


def extract_videos(
    outputs: Mapping[Path, Path],
    settings: Extraction,
    layout: Layout = "packed",
    workers: int | None = None,
    device: Device = "cpu",
    library: Library = "pyav",
) -> Outcome:
    """Store each video (a key) at its output path (the value), unless it is there already."""
    workers = workers or usable_cores()
    if device == "cuda":
        backend(device).require_gpu()
    keep_freed_memory()
    outcome = Outcome()
    for folder in {out.parent for out in outputs.values()}:
        sweep(folder)
    sizes = {video: video.stat().st_size if video.exists() else 0 for video in outputs}
    with (
        progress_bar(f"Extracting {len(outputs)} videos", sum(sizes.values())) as advance,
        ThreadPoolExecutor(workers) as kernels,
        ThreadPoolExecutor(workers) as readers,
    ):
        extractor = _Extractor(
            settings, layout, device, library, kernels, threading.Semaphore(2 * workers)
        )

        def run(video: Path) -> bool:
            left = sizes[video]

            def on_bytes(size: int) -> None:
                nonlocal left
                left -= size
                advance(size)

            try:
                return extractor.extract(video, outputs[video], on_bytes)
            finally:
                advance(left)

        try:
            jobs = {readers.submit(run, video): video for video in outputs}
            for job in as_completed(jobs):
                try:
                    if job.result():
                        outcome.extracted += 1
                    else:
                        outcome.skipped += 1
                except (InputError, OSError) as error:
                    outcome.failed[jobs[job]] = str(error)
        finally:
            extractor.stop.set()
            for wait in (False, True):  # Closing frees a reader that waits for a hung decoder.
                readers.shutdown(wait, cancel_futures=True)
                for decoder in list(extractor.decoders.values()):
                    decoder.close()
    return outcome


@dataclass
class _Extractor:
    settings: Extraction
    layout: Layout
    device: Device
    library: Library
    kernels: ThreadPoolExecutor
    slots: threading.Semaphore  # Bounds the decoded chunks that wait for a kernel.
    stop: threading.Event = field(default_factory=threading.Event)
    decoders: dict[threading.Thread, Decoder] = field(default_factory=dict)

    def extract(self, video: Path, out: Path, on_bytes: Callable[[int], None]) -> bool:
        """Returns whether there was anything to do."""
        sha256 = digest(video)
        if self._is_finished(out, sha256):
            return False
        if not store.is_replaceable(out):
            raise InputError(f"{out} exists and holds files that tsda did not write")
        pending: deque[Future[Files]] = deque()
        last: list[np.ndarray] = []
        count = 0
        with store.new_clip(out, self.layout) as add, closing(self._frames(video, on_bytes)) as it:

            def write_next() -> None:
                for name, data in pending.popleft().result():
                    add(name, data)

            for frame in it:
                chunk = [frame, *islice(it, 3 * CHUNK_PIXELS[self.device] // frame.size)]
                self.slots.acquire()
                pending.append(self.kernels.submit(self._encode_chunk, last, chunk, count))
                pending[-1].add_done_callback(lambda _: self.slots.release())
                count, last = count + len(chunk), chunk[-1:]
                while pending and pending[0].done():
                    write_next()
            require_two_frames(count)
            while pending:
                write_next()
            record = Record(
                video_sha256=sha256,
                frames=count,
                width=last[0].shape[1],
                height=last[0].shape[0],
                extraction=self.settings,
            )
            add(store.RECORD_NAME, record.model_dump_json(indent=1).encode())
        return True

    def _is_finished(self, out: Path, sha256: str) -> bool:
        try:
            record = store.open_clip(out).record
        except NewerFormatError:
            raise
        except (InputError, FileNotFoundError):
            return False
        if record and (changed := differences(dict(record.extraction), dict(self.settings))):
            raise InputError(
                f"{out} was made with other settings ({'; '.join(changed)}): "
                "delete it or choose another folder"
            )
        if record and record.video_sha256 != sha256:
            log.warning(f"Replacing {out}: it was made from a video with other content")
        if any(not image.stat().st_size for image in out.glob("*.jpg")):  # As a power cut leaves.
            return False
        return record is not None and record.video_sha256 == sha256

    def _frames(self, video: Path, on_bytes: Callable[[int], None]) -> Generator[np.ndarray]:
        decoder = self.decoders.setdefault(threading.current_thread(), Decoder(self.library))
        with closing(decoder.frames(video, self.settings.size)) as frames:
            for count, frame in enumerate(frames, 1):
                limits.check(max(count, frame.promised), limits.CLIP_FRAMES, "frames")
                on_bytes(frame.bytes_read)
                yield np.asarray(frame.image)

    def _encode_chunk(self, last: list[np.ndarray], frames: list[np.ndarray], start: int) -> Files:
        """The files for `frames`, which are numbered from `start` and follow `last`, if any."""
        fields, files = flow_images([*last, *frames], self.settings, self.device), []
        for index, frame in enumerate(frames, start):
            if self.stop.is_set():
                raise CancelledError
            files.append((store.stored_name("img_", index), store.encode(frame)))
            if index:
                x, y = next(fields)
                files.append((store.stored_name("flow_x_", index - 1), x))
                files.append((store.stored_name("flow_y_", index - 1), y))
        return files
