"""The base of every checked record: configs, and what stored files say about themselves."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from tsda.errors import InputError, listed


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def check(cls, values: Any, where: object) -> Self:
        """Validate `values`, or name each bad key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = (
                ".".join(map(str, fault["loc"]))
                + ": "
                + ("unknown key" if fault["type"] == "extra_forbidden" else fault["msg"])
                for fault in error.errors()
            )
            raise InputError(f"{where}:{listed(faults)}") from None


def check_format(values: Any, known: int, where: object) -> None:
    """Refuse a stored record of an unknown format version, before anything else is read from it."""
    version = values.get("format") if isinstance(values, Mapping) else None
    if not isinstance(version, int):
        raise InputError(f"{where}: not written by tsda")
    if not 1 <= version <= known:
        raise NewerFormatError(f"{where}: format {version} needs a newer tsda (this reads {known})")


class NewerFormatError(InputError):
    """A stored file that is sound, but of a format that this version does not know."""


def differences(a: Mapping[str, Any], b: Mapping[str, Any], prefix: str = "") -> list[str]:
    """A line such as "size: 256 against 128" for each key on which two nested records differ."""
    found = []
    for key in {**a, **b}:
        left, right = a.get(key), b.get(key)
        if isinstance(left, Mapping) and isinstance(right, Mapping):
            found += differences(left, right, f"{prefix}{key}.")
        elif left != right:
            found.append(f"{prefix}{key}: {left} against {right}")
    return found
