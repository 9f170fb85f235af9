"""Make Ctrl-C and SIGTERM end a command, wherever they find it.

Python turns a signal into one exception, raised in the main thread between any two instructions.
That is not enough. The exception may be dropped by a finaliser or a C callback. It is not raised
while the main thread sleeps on a lock, if the signal came just before or went to another thread.
And it may leave a thread pool's lock held, so that tidying up never ends.

So a thread hears of the signal as well. It repeats it, and at last ends the process itself.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

GRACE_SECONDS = 10.0  # For the command to tidy up and exit by itself.
REPEAT_SECONDS = 0.1

_last_acts: list[Callable[[], object]] = []


@contextmanager
def if_cut_short(act: Callable[[], object]) -> Iterator[None]:
    """Call `act`, from another thread, if the process is ended before this block can finish."""
    _last_acts.append(act)
    try:
        yield
    finally:
        _last_acts.remove(act)


def run_until_signal(job: Callable[[], None]) -> int | None:
    """Run `job`, and return the number of the signal that stopped it, if one did.

    After a signal the process is expected to exit, and is ended if it does not.
    """
    watch = _Watch()
    try:
        try:
            watch.start()
            job()
        finally:
            watch.job_runs = False
    except KeyboardInterrupt:
        return watch.number or signal.SIGINT
    except BaseException:
        if not watch.number:  # Else a library has made its own error of the interrupt.
            raise
    finally:
        watch.stop()
    return watch.number


class _Watch:
    def __init__(self) -> None:
        self.number: int | None = None
        self.job_runs = True
        self._handlers: dict[int, Any] = {
            number: signal.getsignal(number)
            for number in (signal.SIGINT, signal.SIGTERM)
            if signal.getsignal(number) != signal.SIG_IGN  # As for a job in the background.
        }
        self._hook = sys.unraisablehook
        self._heard, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        self._wakeup = signal.set_wakeup_fd(self._bell.fileno(), warn_on_full_buffer=False)
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._leave_to_parent)

    def start(self) -> None:
        sys.unraisablehook = self._hide_dropped_interrupt
        for number in self._handlers:
            signal.signal(number, self._interrupt)

    def stop(self) -> None:
        """After a signal the watch goes on, since Python waits for other threads as it exits."""
        if self.number:
            return
        signal.set_wakeup_fd(self._wakeup)
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        sys.unraisablehook = self._hook
        self._bell.send(b"\0")
        self._bell.close()

    def _interrupt(self, number: int, frame: object) -> None:
        self.number = self.number or number
        if self.job_runs and not _tidying_up():
            raise KeyboardInterrupt

    def _hide_dropped_interrupt(self, dropped: Any) -> None:
        if not isinstance(dropped.exc_value, KeyboardInterrupt):
            self._hook(dropped)

    def _leave_to_parent(self) -> None:
        """A signal to a forked worker is not one to the command."""
        if self.job_runs:
            signal.set_wakeup_fd(-1)

    def _listen(self) -> None:
        with self._heard:
            while (number := ord(self._heard.recv(1))) not in self._handlers:
                if not number:
                    return
            self.number = self.number or number
            for _ in range(round(GRACE_SECONDS / REPEAT_SECONDS)):
                time.sleep(REPEAT_SECONDS)
                if self.job_runs:
                    _signal_main_thread(self.number)
            for act in list(_last_acts):
                with suppress(Exception):
                    act()
            if self.job_runs:  # Else the command has said so itself.
                with suppress(OSError):
                    os.write(2, b"interrupted\n")  # A stuck thread may hold sys.stderr's lock.
            os._exit(128 + self.number)


def _tidying_up() -> bool:
    """Whether this thread is in a `finally`, `except` or `__exit__` because of an interrupt."""
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def _signal_main_thread(number: int) -> None:
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:  # This also wakes it.
        signal.pthread_kill(threading.main_thread().ident or 0, number)
