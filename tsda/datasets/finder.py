"""Find the file that a line of a list means."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tsda.console import log
from tsda.errors import InputError, listed


class Finder:
    """A name may have backslashes or quotes, and differ in case or in how accents are encoded."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.respelt: list[str] = []
        self._names_in = cache(_names_in)

    def find(self, texts: Sequence[str]) -> tuple[int, Path] | None:
        """The first of these readings that exists, and where."""
        for number, text in enumerate(texts):
            if text and os.path.lexists(self.root / text):
                return number, self.root / text
        for number, text in enumerate(texts):
            typed = Path(os.path.expanduser(text.strip('"').replace("\\", "/")))
            if typed.parts and (path := self._nearest(typed)):
                if path != self.root / typed:
                    self.respelt.append(f"{text} as {path}")
                return number, path
        return None

    def _nearest(self, typed: Path) -> Path | None:
        path = self.root
        for part in typed.parts:
            if not os.path.lexists(path / part):
                matches = self._names_in(path).get(_plain(part), [])
                if len(matches) != 1:
                    return None
                part = matches[0]
            path /= part
        return path


def choose_finder(file: Path, samples: Sequence[Sequence[str]], beside: bool) -> Finder:
    """Paths start from the list's folder; or else from the one other place where they exist.

    That is the current folder or one in the list's; with `beside`, also one next to the list's.
    """

    def fits(root: Path) -> bool:
        return any(map(Finder(root).find, samples))

    if fits(file.parent):
        return Finder(file.parent)
    near = [Path(), *file.parent.glob("*/")]
    if beside:
        near += [file.parent / "..", *(file.parent / "..").glob("*/")]
    roots = list({root.resolve(): root for root in near if fits(root)}.values())
    if len(roots) > 1:
        raise InputError(f"{file}: move it into the folder whose clips it names:{listed(roots)}")
    if roots:
        log.info(f"{file}: its paths start from {roots[0].resolve()}")
    return Finder(roots[0] if roots else file.parent)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _names_in(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name in next((dirs + files for _, dirs, files in os.walk(folder)), []):
        names[_plain(name)].append(name)
    return names
