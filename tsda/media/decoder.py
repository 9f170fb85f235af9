"""Decode in a process of its own, so that a decoder which hangs or crashes costs one video."""

import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Collection, Generator, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Literal, NamedTuple, cast

import numpy as np

from tsda import limits
from tsda.allocator import keep_freed_memory
from tsda.errors import InputError
from tsda.media.resizing import Size, resize, stored_size

if sys.platform == "linux":
    import fcntl

Library = Literal["pyav", "decord", "skim"]  # "skim" is PyAV, decoding only the first frame.


class Frame(NamedTuple):
    seconds: float  # Since the first frame.
    bytes_read: int  # Of the file, since the frame before.
    promised: int  # The frames in the file's index, which may list few or none.
    image: np.ndarray | None  # Upright RGB at the size asked for, if it was asked for.


class Decoder:
    """Reads one video at a time. Its process starts on first use, and again after a fault."""

    def __init__(self, library: Library = "pyav") -> None:
        if library == "decord" and not find_spec("decord"):
            raise InputError("this decoder needs a package: pip install decord")
        self._library = library
        self._process: _Process | None = None

    def frames(
        self, path: Path, size: Size, wanted: Collection[int] | None = None
    ) -> Generator[Frame]:
        """Every frame; with `wanted`, only those have an image. Faults come after the last one."""
        if not self._process or not self._process.stop.alive:
            self._process = _Process()
        process, request = self._process, (path.absolute(), size, wanted, self._library)
        try:
            answer = process.ask(request)
            while isinstance(answer, tuple):
                yield Frame(*answer)
                answer = process.ask()
        except BaseException:
            process.stop()
            raise
        if answer:
            raise InputError(answer)

    def close(self) -> None:
        if self._process:
            self._process.stop()


class _Process:
    def __init__(self) -> None:
        # It must import this same tsda, and nothing from the user's current folder.
        env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
        self.child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=env,
        )
        if sys.platform == "linux":  # A frame then crosses in one piece.
            with suppress(OSError):
                fcntl.fcntl(cast(IO, self.child.stdout), fcntl.F_SETPIPE_SZ, 2**20)
        self.waited: list[int] = []  # While an answer is due: for how many seconds.
        ended = threading.Event()
        self.stop = weakref.finalize(self, _end, self.child, ended)
        threading.Thread(target=_watch, args=(self.child, self.waited, ended), daemon=True).start()

    def ask(self, request: object = None) -> tuple | str | None:
        assert self.child.stdin and self.child.stdout
        self.waited.append(0)
        try:
            if request:
                self.child.stdin.write(pickle.dumps(request))
                self.child.stdin.flush()
            return pickle.load(self.child.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            if self.waited[0] > limits.STALL_SECONDS:
                raise InputError(f"the decoder hung for {limits.STALL_SECONDS} s") from None
            self.stop()
            raise InputError(f"the decoder died (exit code {self.child.returncode})") from None
        finally:
            self.waited.clear()


def _watch(child: subprocess.Popen, waited: list[int], ended: threading.Event) -> None:
    """It counts ticks and reads no clock, so a suspended job is not taken for a hung one."""
    while not ended.wait(1):
        with suppress(IndexError):
            waited[0] += 1
            if waited[0] > limits.STALL_SECONDS:
                child.kill()


def _end(child: subprocess.Popen, ended: threading.Event) -> None:
    ended.set()
    child.kill()
    with suppress(OSError), child:  # Closes the pipes, and waits.
        pass


def _answers(
    path: Path, size: Size, wanted: Collection[int] | None, library: Library
) -> Iterator[object]:
    from tsda.media.video import decode_frames, with_decord

    shape = None  # That of the first frame, should the video change size on the way.
    try:
        frames = (
            with_decord(path) if library == "decord" else decode_frames(path, library == "skim")
        )
        for index, (*facts, convert) in enumerate(frames):
            image = None
            if wanted is None or index in wanted or (wanted and not index):
                image = convert()
                shape = shape or stored_size(image.shape[1], image.shape[0], size)
                image = resize(image, shape)
            yield *facts, image
    except (InputError, MemoryError, OSError) as error:
        yield str(error) or "out of memory"
    else:
        yield None


def _serve() -> None:
    keep_freed_memory()
    while True:  # Until the pipe closes.
        for answer in _answers(*pickle.load(sys.stdin.buffer)):
            pickle.dump(answer, sys.stdout.buffer, protocol=5)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
