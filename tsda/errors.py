"""The one exception that means "the input is at fault", and help with its messages."""

from collections.abc import Iterable


class InputError(Exception):
    """A fault in the user's files or settings. Commands print it without a traceback."""


def listed(items: Iterable[object], most: int = 20) -> str:
    """The items on indented lines of their own, cut short where there are many."""
    lines = [f"\n  {item}" for item in items]
    rest = f"\n  ... and {len(lines) - most} more" if len(lines) > most else ""
    return "".join(lines[:most]) + rest
