"""A signal ends a command wherever it lands. Each job here would otherwise wait for ever."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from tsda import InputError, signals
from tsda.cli import exit_code
from tsda.files import written_aside

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")


def wait():
    threading.Event().wait()


def in_a_finaliser(number):
    class Garbage:
        def __del__(self):
            signal.raise_signal(number)

    Garbage()
    wait()


def in_a_callback_from_c(number):
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(number))()
    wait()


def swallowed(number):
    with suppress(BaseException):
        signal.raise_signal(number)
    wait()


def taken_for_another_error(number):
    try:
        signal.raise_signal(number)
    except BaseException:
        raise InputError("a bad file") from None


def to_another_thread(number):
    threading.Timer(0.1, signal.raise_signal, [number]).start()
    wait()


def twice(number):
    try:
        signal.raise_signal(number)
    finally:
        signal.raise_signal(number)
        print("whole", end=" ")


def with_a_lock_held(number):
    """As in `as_completed`, which locks every future before it can promise to release them."""
    signals.GRACE_SECONDS = 0.3
    go = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(go.wait)._condition.acquire()
        go.set()
        signal.raise_signal(number)


def with_a_thread_that_never_ends(number):
    signals.GRACE_SECONDS = 0.3
    threading.Thread(target=wait).start()
    signal.raise_signal(number)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    ("job", "printed"),
    [
        (in_a_finaliser, "tidied"),
        (in_a_callback_from_c, "tidied"),
        (swallowed, "tidied"),
        (taken_for_another_error, "tidied"),
        (to_another_thread, "tidied"),
        (twice, "whole tidied"),
        (with_a_lock_held, ""),
        (with_a_thread_that_never_ends, "tidied"),
    ],
)
def test_a_signal_is_never_lost(job, printed, number, tmp_path):
    command = [sys.executable, __file__, job.__name__, str(int(number))]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (128 + number, "interrupted\n")
    assert result.stdout.strip() == printed and not os.listdir(tmp_path)


def test_without_a_signal_the_process_is_left_as_it_was():
    before = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM), sys.unraisablehook
    assert exit_code(lambda: None) == 0
    after = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM), sys.unraisablehook
    assert after == before and signal.set_wakeup_fd(-1) == -1


def command():
    with written_aside(Path("file")) as aside:
        aside.write_text("half")
        try:
            globals()[sys.argv[1]](int(sys.argv[2]))
        finally:
            print("tidied", flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # In the background it is ignored.
    sys.exit(exit_code(command))
