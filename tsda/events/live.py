"""Keep up with a live feed, and outlast its failures."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress

from tsda.console import log
from tsda.errors import InputError
from tsda.media.clip import Span
from tsda.media.feeds import Feed, LostFeedError
from tsda.media.frames import Frame

HELD_FRAMES = 500
# Seconds behind the feed, from which windows are dropped: first those that overlap, then all.
LATE, TOO_LATE = 1.5, 5
PACE_SECONDS = 3  # A feed is live if, over so long, reading it was mostly waiting for it.
WAITING_SHARE = 0.7
REMINDER_SECONDS = 60
RETRY_SECONDS = 1
POLL_SECONDS = 0.1


class Intake:
    """Reads one connection in a thread, so the feed need not wait for the model."""

    def __init__(self, frames: Generator[Frame], offset: Callable[[], float]) -> None:
        """`offset` is asked for the time of the first frame, once that has come."""
        self._queue: queue.Queue[Frame | Exception | None] = queue.Queue(HELD_FRAMES)
        self._closed = threading.Event()
        self.newest: float | None = None  # The time of the last frame that has come.
        self._is_live = False
        threading.Thread(target=self._read, args=(frames, offset), daemon=True).start()

    def __iter__(self) -> Iterator[Frame]:
        while (item := self._queue.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item

    def behind(self, seconds: float) -> float:
        """How late it is for that time. A file that is piped in can wait, and is never late."""
        return (self.newest or 0) - seconds if self._is_live else 0

    def close(self) -> None:
        self._closed.set()

    def _read(self, frames: Generator[Frame], offset: Callable[[], float]) -> None:
        waits: deque[tuple[float, float]] = deque()  # Each frame's time, and all waiting until it.
        waited, start, asked = 0.0, None, time.monotonic()
        try:
            for frame in frames:
                waited += time.monotonic() - asked
                start = offset() if start is None else start
                self.newest = now = start + frame.seconds
                waits.append((now, waited))
                while len(waits) > 1 and now - waits[1][0] >= PACE_SECONDS:
                    waits.popleft()
                then, waited_then = waits[0]
                self._is_live = waited - waited_then >= WAITING_SHARE * max(now - then, 1)
                if not self._put(frame._replace(seconds=now)):
                    return
                asked = time.monotonic()
            self._put(None)
        except Exception as error:
            self._put(error)
        finally:
            frames.close()

    def _put(self, item: Frame | Exception | None) -> bool:
        while not self._closed.is_set():
            with suppress(queue.Full):
                self._queue.put(item, timeout=POLL_SECONDS)
                return True
        return False


class Pace:
    """Decides which windows there is time for, and says when some are dropped."""

    def __init__(self, name: str, behind: Callable[[float], float]) -> None:
        self._name, self._behind = name, behind
        self._seen_until = self._told = -float("inf")
        self._dropped = 0

    def admits(self, span: Span) -> bool:
        overlaps = span.start < self._seen_until
        if self._behind(span.end) <= (LATE if overlaps else TOO_LATE):
            self._seen_until = span.end
            return True
        self._dropped += 1
        if time.monotonic() - self._told >= REMINDER_SECONDS:
            self._told = time.monotonic()
            log.warning(
                f"Warning: {self._name}: falling behind, so events may be missed. "
                f"Windows dropped so far: {self._dropped}"
            )
        return False


class Connections:
    """Those to one feed, one after the other. Time runs on while there is none."""

    def __init__(self, feed: Feed, read: Callable[[], Generator[Frame]]) -> None:
        self._feed, self._read = feed, read
        self._began: float | None = None  # By this machine's clock.
        self._reached = 0.0
        self._is_lost = self._retries = False

    def __iter__(self) -> Iterator[Intake]:
        while True:
            intake, self._retries = Intake(self._read(), self._offset), False
            try:
                yield intake
            finally:
                intake.close()
            if not self._retries:
                return
            self._reached = intake.newest or self._reached
            time.sleep(RETRY_SECONDS)

    def failed(self, error: InputError) -> None:
        """Raises it, unless the feed has worked and may return."""
        if self._began is None or not isinstance(error, LostFeedError):
            raise InputError(f"{self._feed}: {error}") from None
        if not self._is_lost:
            log.warning(f"Warning: {self._feed}: {error}. Trying again until it is back")
        self._is_lost = self._retries = True

    def _offset(self) -> float:
        if self._began is None:
            self._began = time.monotonic()
            return 0
        log.info(f"{self._feed}: connected again")
        self._is_lost = False
        return max(time.monotonic() - self._began, self._reached)
