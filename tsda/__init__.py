"""Adapt an action recogniser to footage that nobody has labelled."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tsda.errors import InputError

if TYPE_CHECKING:
    from tsda import flow
    from tsda.apis.checking import check
    from tsda.apis.exporting import export
    from tsda.apis.prediction import load
    from tsda.apis.testing import test
    from tsda.apis.training import train

__all__ = ["InputError", "check", "export", "flow", "load", "test", "train"]
__version__ = "0.1.0"

_HOMES = {
    "train": "training",
    "test": "testing",
    "load": "prediction",
    "check": "checking",
    "export": "exporting",
}


def __getattr__(name: str) -> Any:
    """Import on first use: torch takes seconds, and neither flow nor `--help` needs it."""
    if name == "flow":
        return import_module("tsda.flow")
    if name in _HOMES:
        return getattr(import_module(f"tsda.apis.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tsda' has no attribute {name!r}")
