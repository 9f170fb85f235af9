"""Where tsda keeps things, and how it writes them so that a crash leaves nothing half done."""

import csv
import hashlib
import io
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar, cast

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from tsda.errors import InputError, listed
from tsda.ranks import usable_cores
from tsda.signals import if_cut_short

Item = TypeVar("Item")
Opened = TypeVar("Opened")

_ASIDE = ".tsda-"


def cache_folder() -> Path:
    return Path(os.environ.get("TSDA_CACHE") or user_cache_path("tsda"))


def digest(path: Path, algorithm: str = "sha256") -> str:
    if path.exists() and not path.is_file():  # Reading a pipe or a device might never end.
        raise InputError(f"{path}: not a plain file")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def each_file(open_one: Callable[[Item], Opened], files: Sequence[Item], what: str) -> list[Opened]:
    """On all cores. Faults are named together."""

    def attempt(file: Item) -> Opened | Exception:
        try:
            return open_one(file)
        except (InputError, OSError) as error:
            return error

    with ThreadPoolExecutor(usable_cores()) as pool:
        results = list(pool.map(attempt, files))
    if faults := [result for result in results if isinstance(result, Exception)]:
        raise InputError(f"cannot use these {what}:{listed(faults)}")
    return cast(list[Opened], results)


def nearest_existing(folder: Path) -> Path:
    """The folder itself where not even its drive exists."""
    return next((path for path in (folder, *folder.absolute().parents) if path.exists()), folder)


def require_writable(folder: Path) -> None:
    """Raise now, and not after hours of work, if this folder cannot be made or written to."""
    # Not by `tempfile`: on Windows it takes a refusal for a clash of names, and tries billions.
    trial = _new_lock(nearest_existing(folder))
    with _named(folder):
        trial.touch()
        trial.unlink(missing_ok=True)


def _new_lock(folder: Path) -> Path:
    return folder / f"{_ASIDE}{uuid.uuid4().hex}.lock"


@contextmanager
def _named(path: Path) -> Iterator[None]:
    """A failed write names no file, or a hidden one."""
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yield a hidden name for a new file or folder, and move it to `path` once it is whole."""
    lock = _new_lock(path.parent)
    aside = lock.with_suffix(".part")
    with _named(path), if_cut_short(lambda: _discard(lock)):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(lock):
                yield aside
                if aside.is_file():
                    with aside.open("rb+") as file:
                        os.fsync(file.fileno())
                aside.replace(path)
        finally:
            _discard(lock)


def sweep(folder: Path) -> None:
    """Remove what killed processes were writing here. A live one still holds its lock."""
    for lock in folder.glob(f"{_ASIDE}*.lock"):
        with suppress(Timeout, OSError), FileLock(lock, blocking=False):
            _discard(lock)


def _discard(lock: Path) -> None:
    aside = lock.with_suffix(".part")
    if aside.is_dir() and not aside.is_symlink():
        shutil.rmtree(aside)
    aside.unlink(missing_ok=True)
    lock.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with written_aside(path) as aside:
        aside.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="surrogateescape"))  # File names need not be UTF-8.


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    write_text(path, csv_text(rows))


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: object) -> object:
        runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if runs else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    return text.getvalue()
