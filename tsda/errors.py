"""The one exception that means "the input is at fault", and help with its messages."""

import re
from collections.abc import Iterable

HIDDEN = "***"
_SCHEME = r"\b(?:(?:rtsps?|https?):/+|[a-z]{2,9}://)"  # A path keeps only one of the slashes.
# A password may hold any sign, so it runs to the last @.
_PASSWORD = re.compile(rf"(?i)({_SCHEME}[^\s:/]*:).*@")
_TOKEN = re.compile(rf"(?i)({_SCHEME})[^\s:/@]+@")
_MISTYPED = re.compile(
    r"(\b[\w.-]{2,}:)[^\s/\\:]+@(?=[\w.-]+[:/]|\d+\.\d+\.\d+\.\d+)"
)  # No scheme.
_ADDRESS = re.compile(rf"(?i){_SCHEME}\S+")
_SECRET_VALUE = re.compile(r"(?i)((?:pas|pw|token|key|secret|auth|sig|[?&]p)[\w-]*=)[^&\s]+")


class InputError(Exception):
    """A fault in the user's files or settings. Commands print it without a traceback."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))


def without_secrets(text: str) -> str:
    """With the passwords and keys in its web addresses hidden."""
    text = _TOKEN.sub(rf"\1{HIDDEN}@", _PASSWORD.sub(rf"\1{HIDDEN}@", text))
    text = _MISTYPED.sub(rf"\1{HIDDEN}@", text)
    return _ADDRESS.sub(lambda address: _SECRET_VALUE.sub(rf"\1{HIDDEN}", address[0]), text)


def naming(path: object, error: Exception) -> str:
    """The error's message, with the file before it unless it has that already."""
    return str(error) if str(path) in str(error) else f"{path}: {error}"


def listed(items: Iterable[object], most: int = 20) -> str:
    """The items on indented lines of their own, cut short where there are many."""
    lines = [f"\n  {item}" for item in items]
    rest = f"\n  ... and {len(lines) - most} more" if len(lines) > most else ""
    return "".join(lines[:most]) + rest
