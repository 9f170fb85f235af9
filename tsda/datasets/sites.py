"""Each path that is given as a target is a site: a place or a camera with a look of its own."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tsda.datasets.entry import Entry
from tsda.datasets.gathering import Part
from tsda.datasets.labels import unknown_classes
from tsda.media.clip import Clip


class Site(NamedTuple):
    name: str  # Its path.
    clips: list[Clip]  # In the order of their digests, and without copies.
    empty: Sequence[Clip] = ()  # Windows of its recordings in which nothing moves.


def site_names(
    parts: Sequence[Part], classes: Sequence[str], rename: Mapping[str, str]
) -> dict[Entry, str]:
    """A shell makes single clips or class folders of `camera/*`. Their site is still `camera`."""
    places = [p.parent if {own.path for own in entries} == {p} else p for p, entries in parts]
    of_classes = {own.parent for own in places if not unknown_classes([own.name], classes, rename)}
    places = [own.parent if own.parent in of_classes else own for own in places]
    names: dict[str, str] = {}
    # A file that several paths hold goes with the largest of them.
    for place, (_, entries) in sorted(
        zip(places, parts, strict=True), key=lambda own: len(own[1][1])
    ):
        names |= {os.path.realpath(entry.path): str(place) for entry in entries}
    return {entry: names[os.path.realpath(entry.path)] for _, own in parts for entry in own}


def group_sites(
    clips: Sequence[Clip], names: Sequence[str], empty: Mapping[str, Sequence[Clip]]
) -> list[Site]:
    """Ordered by content, so that neither names nor the order of the paths can steer training."""
    groups: dict[str, dict[str, Clip]] = defaultdict(dict)
    for clip, name in sorted(zip(clips, names, strict=True), key=lambda pair: pair[0].identity):
        groups[name].setdefault(clip.identity, clip)
    return [Site(name, list(own.values()), empty.get(name, ())) for name, own in groups.items()]
