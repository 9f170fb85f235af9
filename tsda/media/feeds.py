"""Footage that can be read only as it comes: from a pipe, a capture device or a web address."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tsda.errors import InputError, without_secrets

STANDARD_INPUT = "-"
ADDRESS = re.compile(r"([a-zA-Z][a-zA-Z0-9+]+)://")
# All that FFmpeg may open for an address of each kind. A playlist cannot make it read a file.
WEB = "http,https,tcp,tls,crypto,httpproxy"
PROTOCOLS = {"http": WEB, "https": WEB, "rtsp": "tcp,rtp,udp", "rtsps": "tcp,tls,rtp,udp"}
CAMERA = re.compile(r"/dev/video\d+")
TIMEOUT = 10.0  # Seconds that a camera may be silent.
PROBED = 1_000_000  # Microseconds of the stream by which FFmpeg tells its form.


class LostFeedError(InputError):
    """It has stopped, or cannot be reached, and may return."""


@dataclass(frozen=True, repr=False)
class Feed:
    address: str  # For FFmpeg alone: it may hold a password.
    name: str
    protocols: str
    format: str | None = None
    descriptor: int | None = None  # Of a pipe, which this process has open.

    def __str__(self) -> str:
        return self.name

    @property
    def may_return(self) -> bool:
        """After it has stopped."""
        return self.descriptor is None

    @property
    def timeout(self) -> float | None:
        return TIMEOUT if self.may_return else None

    def options(self) -> dict[str, str]:
        options = {"protocol_whitelist": self.protocols, "analyzeduration": str(PROBED)}
        return options | {"rtsp_flags": "prefer_tcp", "tls_verify": "1"}


def is_feed(given: str) -> bool:
    if given == STANDARD_INPUT or ADDRESS.match(given):
        return True
    mode = os.stat(given).st_mode if os.path.exists(given) else 0
    return stat.S_ISFIFO(mode) or stat.S_ISCHR(mode)


@contextmanager
def open_feed(given: str) -> Iterator[Feed]:
    """`given` must come from the user, and never from a file."""
    if match := ADDRESS.match(given):
        scheme, name = match[1].lower(), without_secrets(given)
        if scheme not in PROTOCOLS:
            raise InputError(f"{name}: an address must start with one of {', '.join(PROTOCOLS)}")
        yield Feed(scheme + given[len(scheme) :], name, PROTOCOLS[scheme])
    elif CAMERA.fullmatch(device := os.path.realpath(given)):
        yield Feed(device, given, "none", "v4l2")
    else:
        if sys.platform == "win32":
            raise InputError("on Windows, give a file or an address: a pipe cannot be read")
        descriptor = os.dup(0) if given == STANDARD_INPUT else os.open(given, os.O_RDONLY)
        try:
            if stat.S_ISCHR(os.fstat(descriptor).st_mode):
                raise InputError(f"{given}: no video is piped in, and it is not a camera")
            yield Feed(f"pipe:{descriptor}", given, "pipe", descriptor=descriptor)
        finally:
            os.close(descriptor)
