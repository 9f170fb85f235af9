"""Turn many videos into stored clips, on all cores.

The kernel and the JPEG encoder release the GIL, so threads are enough. Each video has a thread that
reads from a decoder and writes; chunks of its frames go to a pool that all videos share. One
long video therefore fills the machine as well as many short ones, in bounded memory.
"""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from tsda import limits
from tsda.allocator import keep_freed_memory
from tsda.console import log, progress_bar
from tsda.errors import InputError, listed
from tsda.files import sweep
from tsda.flow.pyramid import Device, backend
from tsda.flow.stored import flow_images
from tsda.media import store
from tsda.media.clip import ROUNDING, WHOLE, Span
from tsda.media.decoder import Decoder, Library
from tsda.media.frames import Damage, Frame
from tsda.media.stills import content_digest
from tsda.media.store import Extraction, Layout, Record
from tsda.media.timing import TOO_SHORT, Rates, Step, step_times, steps
from tsda.ranks import usable_cores
from tsda.schema import NewerFormatError, differences

CHUNK_PIXELS = {"cpu": 2**20, "cuda": 2**24}  # Of the frames in a task.

Files = list[tuple[str, bytes]]


@dataclass
class Outcome:
    skipped: int = 0
    failed: dict[Path, str] = field(default_factory=dict)  # Each bad video, and why.
    records: dict[Path, Record] = field(default_factory=dict)  # Of the videos just extracted.

    @property
    def extracted(self) -> int:
        return len(self.records)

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
    whole = {video: {WHOLE: out} for video, out in outputs.items()}
    return extract_parts(whole, settings, layout, workers, device, library)


def extract_parts(
    outputs: Mapping[Path, Mapping[Span, Path]],
    settings: Extraction,
    layout: Layout = "packed",
    workers: int | None = None,
    device: Device = "cpu",
    library: Library = "pyav",
    digests: Mapping[Path, str] | None = None,
) -> Outcome:
    """The same for spans of each video, which are in order and do not overlap.

    A folder of frames or a stored clip serves as a video too. `digests` spares computing those.
    """
    workers = workers or usable_cores()
    if device == "cuda":
        backend(device).require_gpu()
    keep_freed_memory()
    outcome = Outcome()
    for folder in {out.parent for own in outputs.values() for out in own.values()}:
        sweep(folder)
    sizes = {video: video.stat().st_size if video.exists() else 0 for video in outputs}
    with (
        progress_bar(f"Extracting {len(outputs)} videos", sum(sizes.values())) as advance,
        ThreadPoolExecutor(workers) as kernels,
        ThreadPoolExecutor(workers) as readers,
    ):
        extractor = _Extractor(
            settings,
            layout,
            device,
            library,
            digests or {},
            kernels,
            threading.Semaphore(2 * workers),
        )

        def run(video: Path) -> Record | None:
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
                    if record := job.result():
                        outcome.records[jobs[job]] = record.model_copy(update={"seconds": None})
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
    digests: Mapping[Path, str]
    kernels: ThreadPoolExecutor
    slots: threading.Semaphore  # Bounds the decoded chunks that wait for a kernel.
    stop: threading.Event = field(default_factory=threading.Event)
    decoders: dict[threading.Thread, Decoder] = field(default_factory=dict)

    def extract(
        self, video: Path, outputs: Mapping[Span, Path], on_bytes: Callable[[int], None]
    ) -> Record | None:
        """Returns the last part's record, or None if there was nothing to do."""
        sha256 = self.digests.get(video) or content_digest(video)
        spans = [span for span, out in outputs.items() if not self._is_finished(out, sha256)]
        if not spans:
            return None
        if taken := [outputs[span] for span in spans if not store.is_replaceable(outputs[span])]:
            raise InputError(f"{taken[0]} exists and holds files that tsda did not write")
        decoder = self.decoders.setdefault(threading.current_thread(), Decoder(self.library))
        damage, records = [Damage()], []

        def place(frame: Frame) -> int:
            """Of the last span that has begun."""
            return bisect_right(spans, (frame.seconds + ROUNDING, WHOLE.end)) - 1

        def inside(frames: Iterator[Frame]) -> Iterator[Frame]:
            for frame in frames:
                if self.stop.is_set():
                    raise CancelledError
                on_bytes(frame.bytes_read)
                if spans == [WHOLE]:
                    limits.check(frame.promised, limits.CLIP_FRAMES, "frames")
                if frame.image is not None and spans[place(frame)].holds(frame.seconds):
                    yield frame

        size, fps = self.settings.size, self.settings.fps
        with closing(decoder.frames(video, size, None, fps, damage.append, spans)) as frames:
            for number, own in groupby(inside(frames), place):
                records.append(self._store(own, spans[number], outputs, sha256, damage))
        if len(records) < len(spans):
            raise InputError(TOO_SHORT)
        return records[-1]

    def _store(
        self,
        frames: Iterator[Frame],
        span: Span,
        outputs: Mapping[Span, Path],
        sha256: str,
        damage: list[Damage],
    ) -> Record:
        """The video's `damage` is known once its last frame is read."""
        pending: deque[Future[Files]] = deque()
        seen: list[Frame] = []  # Without their images.
        count = 0

        def noted(frame: Frame) -> Frame:
            seen.append(frame._replace(image=None))
            limits.check(len(seen), limits.CLIP_FRAMES, "frames")
            return frame

        with store.new_clip(outputs[span], self.layout) as add:

            def write_next() -> None:
                for name, data in pending.popleft().result():
                    add(name, data)

            remaining = steps(map(noted, frames), self.settings.fps)
            for step in remaining:
                height, width = np.asarray(step.frame.image).shape[:2]
                chunk = [step, *islice(remaining, CHUNK_PIXELS[self.device] // (height * width))]
                self.slots.acquire()
                pending.append(self.kernels.submit(self._encode_chunk, chunk, count))
                pending[-1].add_done_callback(lambda _: self.slots.release())
                count += len(chunk)
                limits.check(count, limits.CLIP_FRAMES, "frames")
                while pending and pending[0].done():
                    write_next()
            while pending:
                write_next()
            record = Record(
                video_sha256=sha256,
                frames=count,
                width=width,
                height=height,
                extraction=self.settings,
                rates=Rates.measure(seen),
                seconds=self._times(seen, count, span),
                damage=damage[-1],
            )
            add(store.RECORD_NAME, record.model_dump_json().encode())
        return record

    def _times(self, frames: list[Frame], count: int, span: Span) -> list[float] | None:
        """Of so many steps. Those of a whole video may go without saying."""
        fps = self.settings.fps
        if span == WHOLE and (fps or not frames[0].has_time):
            return None
        times = step_times(frames, count, fps) if fps else [frame.seconds for frame in frames]
        return [round(seconds, 9) for seconds in times]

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

    def _encode_chunk(self, chunk: list[Step], start: int) -> Files:
        """The files for these steps, which are numbered from `start`."""
        motions = [step.motion for step in chunk if step.motion]
        fields, files = flow_images(motions, self.settings, self.device), []
        for index, (frame, motion) in enumerate(chunk, start):
            if self.stop.is_set():
                raise CancelledError
            files.append((store.stored_name("img_", index), store.encode(np.asarray(frame.image))))
            if motion:
                x, y = next(fields)
                files.append((store.stored_name("flow_x_", index), x))
                files.append((store.stored_name("flow_y_", index), y))
        return files
