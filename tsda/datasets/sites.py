"""Each path that is given as a target is a site: a place or a camera with a look of its own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tsda.datasets.entry import Entry
from tsda.datasets.gathering import Part
from tsda.datasets.labels import unknown_classes
from tsda.media.clip import Clip


class Site(NamedTuple):
    name: str  # As the user gave it.
    clips: list[Clip]  # In the order of their digests, and without copies.


def site_names(
    parts: Sequence[Part], classes: Sequence[str], rename: Mapping[str, str]
) -> dict[Entry, str]:
    """A shell's `camera/*` gives single clips, or a folder for each class. Those are one site."""
    pieces = [
        path
        for path, entries in parts
        if [entry.path for entry in entries] == [path]
        or (path.is_dir() and not unknown_classes([path.name], classes, rename))
    ]
    names = {path: str(path) for path, _ in parts}
    if len(pieces) > 1:
        names |= dict.fromkeys(pieces, f"{pieces[0]} and {len(pieces) - 1} more")
    return {entry: names[path] for path, entries in parts for entry in entries}


def group_sites(clips: Sequence[Clip], names: Sequence[str]) -> list[Site]:
    """Ordered by content, so that neither names nor the order of the paths can steer training."""
    groups: dict[str, dict[str, Clip]] = defaultdict(dict)
    for clip, name in sorted(zip(clips, names, strict=True), key=lambda pair: pair[0].identity):
        groups[name].setdefault(clip.identity, clip)
    return [Site(name, list(own.values())) for name, own in groups.items()]
