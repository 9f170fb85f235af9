"""Find class names that are another one mistyped."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

FEW_CLIPS = 2  # A slip is made so many times at most, or else in this share of its class:
SMALL_SHARE = 0.1
SHORTEST = 3  # Letters in a name of which a slip can be told.


class Slip(NamedTuple):
    typed: str
    meant: str
    likely: bool  # Or else only possible: sit and hit are one letter apart too.


def find_slips(counts: Mapping[str, int], declared: Collection[str]) -> Iterator[Slip]:
    """`counts` has each class's clips. A name that the user has `declared` is never a slip."""
    bare = {name: _bare(name) for name in counts}
    commonest = sorted(counts, key=lambda name: (-counts[name], len(name), name))
    for place, typed in enumerate(commonest):
        if typed in declared or not bare[typed]:
            continue
        slips = []
        for meant in commonest[:place]:
            few, many = counts[typed], counts[meant]
            if bare[typed] == bare[meant] and typed.swapcase() != meant:
                slips.append(Slip(typed, meant, True))
            elif 2 * few <= many and few <= max(FEW_CLIPS, SMALL_SHARE * many):
                if edit := _edit(bare[typed], bare[meant]):
                    likely = edit == "typical" or (edit == "inner letter" and few == 1)
                    slips.append(Slip(typed, meant, likely))
            elif bare[typed] == bare[meant] + "s" or bare[meant] == bare[typed] + "s":
                slips.append(Slip(typed, meant, False))
        if slips:
            yield max(slips, key=lambda slip: slip.likely)


def is_misspelt(typed: str, meant: str) -> bool:
    """Whether the one name is most likely the other."""
    typed, meant = _bare(typed), _bare(meant)
    return typed == meant or _edit(typed, meant) in ("typical", "inner letter")


def _bare(name: str) -> str:
    """Without case and punctuation, but for signs that tell 1.5 from 15, and A+ from A-."""
    name = unicodedata.normalize("NFKC", name).casefold()
    name = "".join(sign for sign in name if unicodedata.category(sign) != "Cf")  # Invisible ones.
    name = re.sub(r"(?<=[^\W\d]{3})[-*#~^=]+$|^[-*#~^=]+(?=[^\W\d]{3})", "", name)
    return re.sub(r"(?<!\d)[\s_.,;:!?'\"`/\\()]|[\s_.,;:!?'\"`/\\()](?!\d)|-(?=[^\W\d])", "", name)


def _edit(typed: str, meant: str) -> str | None:
    """The kind of the one edit that turns one name into the other, if one does."""
    if abs(len(typed) - len(meant)) > 2 or len(meant) < SHORTEST or typed == meant:
        return None
    start = _shared_start(typed, meant)
    end = _shared_start(typed[start:][::-1], meant[start:][::-1])
    wrong, right = typed[start : len(typed) - end], meant[start : len(meant) - end]
    if not (wrong + right).isalpha():
        return None
    if len(wrong) == 2 and wrong == right[::-1]:
        return "typical"
    if not (wrong and right):
        extra = wrong or right
        if (extra in ("s", "es") and not end) or (start and extra == meant[start - 1]):
            return "typical"  # A plural, or a letter doubled.
        if len(extra) == 1 and start and end:
            return "inner letter"
    return "other" if len(wrong) <= 1 and len(right) <= 1 else None


def _shared_start(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 (these are not paths)
