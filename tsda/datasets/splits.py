"""The parts into which data is split, for training, validation and testing, and which to take."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeVar

from tsda.console import log
from tsda.errors import InputError

# What data is listed for: the source or the target of training, a test, or anything else.
Use = Literal["source", "target", "test", "any"]

ALL = "all"
BLANK = "blank"  # The split of a row whose cell is empty.
ROLES = {
    "train": "train|training|trainval|tr|trn",
    "validation": "val|valid|validate|validation|dev|development|eval|evaluation",
    "test": "(public|private)?(test|testing)|holdout|heldout|te|tst",
}
_ROLE_NAMES = {
    role: re.compile(rf"\d*({words})(set|split|data|videos?|images?|imgs?|clips|frames)?\d*")
    for role, words in ROLES.items()
}
SPLIT_TITLE = re.compile(
    r"(data|dataset|cv|k|traintest|trainvaltest)?(split|subset|set|partition|fold)(name|id|\d+)?"
)
YES, NO = {"1", "1.0", "true", "yes", "y", "x"}, {"0", "0.0", "false", "no", "n", ""}


class Request(NamedTuple):
    """Data as the user gave it, and what for."""

    path: Path
    splits: list[str]  # Those asked for by name.
    use: Use

    @classmethod
    def of(cls, data: Path, use: Use = "any") -> "Request":
        """`clips.csv@train+val` asks for two splits, unless a file has that very name."""
        path, at, splits = str(data).rpartition("@")
        if at and os.sep not in splits and os.path.exists(path) and not os.path.lexists(data):
            return cls(Path(path), splits.split("+"), use)
        return cls(data, [], use)

    @property
    def needs_labels(self) -> bool:
        return self.use in ("source", "test")


class HasSplit(Protocol):
    @property
    def split(self) -> str | None: ...


Item = TypeVar("Item", bound=HasSplit)


def squashed(name: str) -> str:
    """Only the letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", name.casefold())


def role_of(name: str) -> str | None:
    plain = squashed(name)
    return next((role for role, names in _ROLE_NAMES.items() if names.fullmatch(plain)), None)


def are_splits(names: set[str]) -> bool:
    """Whether all these are names of splits, or one is for training and another is held out."""
    roles = set(map(role_of, names))
    return bool(roles) and (None not in roles or ("train" in roles and len(roles - {None}) > 1))


def split_columns(columns: Mapping[str, list[str]]) -> list[str]:
    """The titles of the columns that tell each row's split: by name, by flags, or by a number."""
    filled = {title: set(cells) - {""} for title, cells in columns.items() if any(cells)}
    return (
        [title for title, values in filled.items() if are_splits(values)]
        or [title for title, values in filled.items() if _is_flag(title, values)]
        or [title for title in filled if SPLIT_TITLE.fullmatch(squashed(title))][:1]
    )


def row_splits(file: Path, columns: Mapping[str, list[str]]) -> list[str]:
    """Each row's split, from the columns that `split_columns` has found."""
    rows = list(zip(*columns.values(), strict=True))
    if all(_is_flag(title, set(cells)) for title, cells in columns.items()):
        roles = [str(_flag_role(title)) for title in columns]
        return [_flagged_split(dict(zip(roles, row, strict=True))) for row in rows]
    if any(len(set(map(role_of, row))) > 1 for row in rows):
        raise InputError(f"{file}: the columns {', '.join(columns)} split it differently; keep one")
    return [row[0] or BLANK for row in rows]


def _flag_role(title: str) -> str | None:
    if squashed(title) == "valid":  # More likely to mean that the clip is usable.
        return None
    return role_of(re.sub("^(is|in|for)", "", squashed(title)))


def _is_flag(title: str, values: set[str]) -> bool:
    """A column such as is_train."""
    return bool(_flag_role(title)) and any(value.lower() in YES | NO for value in values if value)


def _flagged_split(flags: Mapping[str, str]) -> str:
    """From a row's cell for each role. One that is neither yes nor no is a split of its own."""
    if odd := [cell for cell in flags.values() if cell.lower() not in YES | NO]:
        return odd[0]
    marked = [role for role, cell in flags.items() if cell.lower() in YES]
    if held_out := [role for role in marked if role != "train"]:
        return held_out[0]
    return "test" if "train" in flags and not marked else "train"


def take_splits(items: Sequence[Item], request: Request) -> list[Item]:
    """Those of the splits that were asked for, or that suit the use; and those of no split."""
    counts = Counter(item.split for item in items if item.split is not None)
    if request.splits == [ALL] or (request.use == "any" and not request.splits):
        return list(items)
    taken = _named(counts, request) if request.splits else _suited(counts, request)
    if left := {name: count for name, count in counts.items() if name not in taken}:
        log.info(
            f"{request.path}: taking {_counted({name: counts[name] for name in taken})} and "
            f"leaving out {_counted(left)}; {request.path.name}@{ALL} takes every split"
        )
    return [item for item in items if item.split is None or item.split in taken]


def _named(counts: Mapping[str, int], request: Request) -> list[str]:
    taken = []
    for asked in request.splits:
        found = [name for name in counts if name.casefold() == asked.casefold()]
        if not found and not re.search(r"\d", asked):  # "val" will do for "validation".
            found = [name for name in counts if role_of(asked) and role_of(name) == role_of(asked)]
        if not found:
            held = _counted(counts) or "none"
            raise InputError(f"{request.path}: has no split {asked!r}; its splits: {held}")
        taken += found
    return taken


def _suited(counts: Mapping[str, int], request: Request) -> list[str]:
    for role in ("test", "validation") if request.use == "test" else ("train",):
        if taken := [name for name in counts if role_of(name) == role]:
            return taken
    if len(counts) <= 1 and not any(map(role_of, counts)):
        if counts:
            log.info(f"{request.path}: taking its only split, {_counted(counts)}")
        return list(counts)
    purpose = "testing" if request.use == "test" else "training"
    likely = [name for name in sorted(counts) if not role_of(name)] or sorted(counts)
    raise InputError(
        f"{request.path}: none of its splits is named as one for {purpose}: {_counted(counts)}. "
        f"Say which to take, as in {request.path}@{'+'.join(likely[:2])}, "
        f"or {request.path}@{ALL}"
    )


def _counted(counts: Mapping[str, int], most: int = 10) -> str:
    named = [f"{name} ({count})" for name, count in sorted(counts.items())]
    return ", ".join(named if len(named) <= most else [*named[:most], "..."])
