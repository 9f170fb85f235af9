"""Keep the user's cache of clips and features within its limit.

A file's modification time is that of its last use. A live run lists its files in a lease, and holds
that lease's lock; the lock ends with the process, however it ends.
"""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from pydantic import ByteSize, TypeAdapter, ValidationError
from rich.filesize import decimal

from tsda.console import log
from tsda.errors import InputError
from tsda.files import cache_folder, sweep

DEFAULT_LIMIT = "10GB"
# Nothing else is ever removed: TSDA_CACHE may name a folder that holds the user's own files too.
_DIGEST = "[0-9a-f]" * 64
PATTERNS = {
    "clips": f"clips-[0-9]/*/{_DIGEST}.clip",
    "features": f"features-[0-9]/*/{_DIGEST}.safetensors",
}


class Item(NamedTuple):
    last_used: float
    size: int
    path: Path


@dataclass
class _Lease:
    held: ExitStack
    listing: Path | None = None
    adds: bool = False  # Whether the run puts anything new into the cache.


_lease: ContextVar[_Lease | None] = ContextVar("lease", default=None)


def parse_size(text: str, name: str) -> int:
    with suppress(ValidationError):
        size = TypeAdapter(ByteSize).validate_python(text)
        if not size or text.strip()[-1].isalpha():  # Nobody means 5 bytes by 5.
            return size
    raise InputError(f"{name}: expected a size such as 500MB or 20GB, got {text!r}")


def limit() -> int:
    return parse_size(os.environ.get("TSDA_CACHE_LIMIT") or DEFAULT_LIMIT, "TSDA_CACHE_LIMIT")


def items(kind: str) -> list[Item]:
    found = []
    for path in cache_folder().glob(PATTERNS[kind]):
        with suppress(FileNotFoundError):
            facts = path.stat()
            found.append(Item(facts.st_mtime, facts.st_size, path))
    return found


@contextmanager
def leased() -> Iterator[None]:
    """What is passed to `use` in here stays until the end. Then older files make room for it."""
    most = limit()
    with ExitStack() as held:
        lease = _Lease(held)
        held.callback(_lease.reset, _lease.set(lease))
        yield
        if lease.adds:
            with suppress(OSError):  # The run's work is done, and must not fail on this.
                if freed := prune(most):
                    log.info(f"Removed the least used {decimal(freed)} from the cache")


def use(paths: Iterable[Path]) -> None:
    """Call this before reading or writing these files of the cache."""
    lease, paths = _lease.get(), list(paths)
    if lease:
        # A cache that is read-only cannot lose anything either.
        with suppress(OSError), _guard(), _listing(lease).open("a", encoding="utf-8") as file:
            file.writelines(f"{_name(path)}\n" for path in paths)
    for path in paths:
        try:
            os.utime(path)
        except FileNotFoundError:
            if lease:
                lease.adds = True
        except OSError:
            pass


def prune(size: int) -> int:
    """Remove the least recently used files until `size` bytes are left. Returns the bytes freed."""
    with _guard():
        found = sorted(item for kind in PATTERNS for item in items(kind))
        for folder in {item.path.parent for item in found}:
            sweep(folder)
        needed, total, freed = in_use(), sum(item.size for item in found), 0
        for item in found:
            if total - freed <= size:
                break
            if _name(item.path) not in needed:
                item.path.unlink(missing_ok=True)
                freed += item.size
    return freed


def in_use() -> set[str]:
    """The names of the files that live runs have leased. Dead runs' leases are removed."""
    names: set[str] = set()
    for listing in _leases().glob("*.txt"):
        try:
            FileLock(listing.with_suffix(".lock"), blocking=False).acquire().lock.release()
        except (Timeout, PermissionError):
            with suppress(FileNotFoundError):
                names.update(listing.read_text(encoding="utf-8").splitlines())
        else:
            _forget(listing)
    return names


def _name(path: Path) -> str:
    return path.relative_to(cache_folder()).as_posix()


def _leases() -> Path:
    return cache_folder() / "leases"


def _guard() -> FileLock:
    """So that no file is leased between a pruner's look at the leases and its removal."""
    return FileLock(_leases() / "all.lock")


def _listing(lease: _Lease) -> Path:
    if lease.listing is None:
        listing = _leases() / f"{uuid.uuid4().hex}.txt"
        lease.held.callback(_forget, listing)
        lease.held.enter_context(FileLock(listing.with_suffix(".lock")))
        lease.listing = listing
    return lease.listing


def _forget(listing: Path) -> None:
    with suppress(OSError):
        listing.unlink(missing_ok=True)
        listing.with_suffix(".lock").unlink(missing_ok=True)
