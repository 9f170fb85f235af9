"""Decode in a process of its own, so that a decoder which hangs or crashes costs one video."""

import os
import pickle
import subprocess
import sys
import threading
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Literal, NamedTuple, cast

from tsda import limits
from tsda.allocator import keep_freed_memory
from tsda.errors import InputError
from tsda.media.clip import ROUNDING, WHOLE, Span
from tsda.media.feeds import Feed
from tsda.media.frames import USUAL_FPS, Damage, Decoded, Frame, Sequencer
from tsda.media.region import Region
from tsda.media.resizing import Size, resize, stored_size
from tsda.media.store import PACKED_SUFFIX
from tsda.signals import if_cut_short

if sys.platform == "linux":
    import fcntl

Library = Literal["pyav", "decord", "skim"]  # "skim" is PyAV, decoding only the first frame.

_SERVE = f"import {__name__}; {__name__}.serve()"
_EXIT_CODES = range(256)  # Others are those of a signal, or on Windows of a crash.


class Request(NamedTuple):
    path: Path | Feed  # A video, a folder of frames or a stored clip.
    size: Size
    wanted: Collection[int] | None
    during: Sequence[Span]
    region: Region | None
    assumed_fps: float
    library: Library


class DecoderError(RuntimeError):
    """A fault in tsda or in how it is installed. The video is not to blame."""


class Decoder:
    """Reads one video at a time. Its process starts on first use, and again after a fault."""

    def __init__(self, library: Library = "pyav") -> None:
        if library == "decord" and not find_spec("decord"):
            raise InputError("this decoder needs a package: pip install decord")
        self._library = library
        self._process: _Process | None = None

    def frames(
        self,
        path: Path | Feed,
        size: Size,
        wanted: Collection[int] | None = None,
        assumed_fps: float | None = None,
        on_damage: Callable[[Damage], object] = lambda damage: None,
        during: Sequence[Span] = (WHOLE,),
        region: Region | None = None,
    ) -> Generator[Frame]:
        """Every frame; only the `wanted` ones `during` these spans have an image.

        Faults come after the last one. `assumed_fps` is for frames that have no times.
        """
        if isinstance(path, Feed):
            self.close()
            self._process = _Process(path)
        else:
            path = path.absolute()
        if not self._process or not self._process.stop.alive:
            self._process = _Process()
        process, fps = self._process, assumed_fps or USUAL_FPS
        request = Request(path, size, wanted, during, region, fps, self._library)
        try:
            answer = process.ask(request)
            while isinstance(answer, Frame):
                yield answer
                answer = process.ask()
        except BaseException:
            process.stop()
            raise
        if isinstance(answer, Exception):
            raise answer
        if isinstance(answer, Damage):
            on_damage(answer)

    def close(self) -> None:
        if self._process:
            self._process.stop()


class _Process:
    def __init__(self, feed: Feed | None = None) -> None:
        self.child = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_environment(),
            pass_fds=() if feed is None or feed.descriptor is None else (feed.descriptor,),
        )
        if sys.platform == "linux":  # A frame then crosses in one piece.
            with suppress(OSError):
                fcntl.fcntl(cast(IO, self.child.stdout), fcntl.F_SETPIPE_SZ, 2**20)
        self.waited: list[int] = []  # While an answer is due: for how many seconds.
        ended = threading.Event()
        self.stop = weakref.finalize(self, _end, self.child, ended)
        if feed is None or feed.descriptor is None:  # Whoever writes to a pipe may take their time.
            watched = self.child, self.waited, ended
            threading.Thread(target=_watch, args=watched, daemon=True).start()

    def ask(self, request: Request | None = None) -> object:
        assert self.child.stdin and self.child.stdout
        self.waited.append(0)
        try:
            with if_cut_short(self.child.kill):
                if request:
                    self.child.stdin.write(pickle.dumps(request))
                    self.child.stdin.flush()
                return pickle.load(self.child.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise self._why_silent() from None
        finally:
            self.waited.clear()

    def _why_silent(self) -> Exception:
        if self.waited[0] > limits.STALL_SECONDS:
            return InputError(f"the decoder hung for {limits.STALL_SECONDS} s")
        with suppress(subprocess.TimeoutExpired):  # Python closes its pipes before it exits.
            self.child.wait(5)
        self.stop()
        if (code := self.child.returncode) not in _EXIT_CODES:
            return InputError(f"the decoder died (exit code {code})")
        again = subprocess.run(
            self.child.args, input="", capture_output=True, env=_environment(), errors="replace"
        )
        return DecoderError(f"the decoder's process ends at once:\n{again.stderr}")


def _environment() -> dict[str, str]:
    """The process must import this same tsda, and nothing from the user's current folder."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}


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


def _read(request: Request, on_damage: Callable[[Damage], object]) -> Iterator[Decoded]:
    """Only the decoder's process pays for these imports."""
    if isinstance(request.path, Feed):
        from tsda.media.video import decode_feed

        return decode_feed(request.path)
    if request.path.is_dir() or request.path.suffix.lower() == PACKED_SUFFIX:
        from tsda.media.stills import read_stills

        return read_stills(request.path)
    from tsda.media.video import decode_frames, with_decord

    if request.library == "decord":
        return with_decord(request.path, on_damage)
    return decode_frames(request.path, request.library == "skim", on_damage)


def _answers(request: Request) -> Iterator[Frame | Damage | Exception | None]:
    """The frames, and then how it ended."""
    sequencer, wanted = Sequencer(request.assumed_fps), request.wanted
    during, region = deque(request.during), request.region
    shape = None  # That of the first frame, should the video change size on the way.
    damage: list[Damage] = []
    try:
        for decoded in _read(request, damage.append):
            frame = sequencer.frame(decoded)
            while len(during) > 1 and during[0].end <= frame.seconds + ROUNDING:
                during.popleft()
            is_wanted = wanted is None or frame.number in wanted or (wanted and not frame.number)
            if is_wanted and during[0].holds(frame.seconds):
                image = region.crop(decoded.convert()) if region else decoded.convert()
                shape = shape or stored_size(image.shape[1], image.shape[0], request.size)
                frame = frame._replace(image=resize(image, shape))
            yield frame
    except InputError as error:
        yield error
    except (MemoryError, OSError) as error:
        yield InputError(str(error) or "out of memory")
    except Exception:
        yield DecoderError(
            f"a fault in tsda or its libraries, met on {request.path}:\n{traceback.format_exc()}"
        )
    else:
        yield damage[0] if damage else None


def serve() -> None:
    keep_freed_memory()
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        for answer in _answers(request):
            pickle.dump(answer, sys.stdout.buffer, protocol=5)
            sys.stdout.buffer.flush()
