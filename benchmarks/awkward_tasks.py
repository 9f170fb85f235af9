"""The targets on which a recipe must do no harm, as lists of clips."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from awkward_clips import write_changed

OTHER = "other"  # The label of a clip that is of no class.
SEEDS = 0, 1, 2
ONE_CLASS_TARGETS = 4  # For each task.
FOLDERS = {
    "ucf": "video/ucf_hmdb/ucf",
    "hmdb": "video/ucf_hmdb/hmdb",
    "hmdb5": "video/hmdb_arid/hmdb",
    "arid5": "video/hmdb_arid/arid_dark",
    "parking_lot": "video/ut_interaction/parking_lot",
    "lawn": "video/ut_interaction/lawn",
    "jhmdb_a": "video/jhmdb/a",
    "jhmdb_b": "video/jhmdb/b",
    **{
        name: f"video/walk_run/{name}"
        for name in ("kth_outdoor", "kth_scale", "kth_indoor", "arid_dark")
    },
    **{name: f"office31/{name}" for name in ("amazon", "webcam", "dslr")},
}
DEVELOPMENT = {
    "video": ["ucf:hmdb", "parking_lot:lawn", "hmdb5:arid5", "jhmdb_a:jhmdb_b"],
    "image": ["amazon:webcam", "webcam:amazon"],
}
HELD_BACK = {
    "video": [
        *("hmdb:ucf", "lawn:parking_lot", "arid5:hmdb5", "jhmdb_b:jhmdb_a"),
        *("kth_outdoor:kth_scale", "kth_outdoor:kth_indoor", "kth_outdoor:arid_dark"),
    ],
    "image": ["amazon:dslr", "dslr:amazon", "dslr:webcam", "webcam:dslr"],
}
UNRELATED = "brush_hair clap climb_stairs kick_ball pour push shoot_bow wave".split()  # In J-HMDB.
UT_PAIRS = [
    *(("hug", "kick"), ("point", "punch"), ("push", "shake_hands")),
    *(("kick", "push"), ("hug", "point"), ("punch", "shake_hands")),
]

Set = list[tuple[Path, str]]  # Each clip with its label.


class Task(NamedTuple):
    form: str
    name: str
    source: Set
    sites: list[Set]
    tested: Set


class Tasks:
    def __init__(self, data: Path, made: Path) -> None:
        """Clips that it makes from those in `data` are kept in `made`."""
        self._data, self._made = data, made

    def of(self, pair: str, kind: str) -> Iterator[Task]:
        source, target = map(self._domain, pair.split(":"))

        def task(form: str, note: object, clips: Set, tested: Set | None = None) -> Task:
            return Task(form, f"{pair} {note}".strip(), source, [clips], tested or clips)

        yield task("as it is", "", target)
        classes, seeds = _classes(target), SEEDS if kind == "video" else SEEDS[:1]
        for seed in seeds:
            yield task("skewed 10 to 1", seed, _skewed(target, seed))
            yield task("half the classes", seed, _only(target, _half_of(classes, seed)))
        for name in classes[:: max(1, len(classes) // ONE_CLASS_TARGETS)][:ONE_CLASS_TARGETS]:
            yield task("one class", name, _only(target, [name]))
            yield task("one class, then all", name, _only(target, [name]), target)
        yield task("three clips, then all", "", target[:: len(target) // 3][:3], target)
        first, second = _halves(target)
        yield task("unseen recordings", "second", first, second)
        yield task("unseen recordings", "first", second, first)
        yield from self._special(pair, source, target)

    def _special(self, pair: str, source: Set, target: Set) -> Iterator[Task]:
        def without(form: str, note: object, classes: list[str]) -> Task:
            kept = [name for name in _classes(source) if name not in classes]
            return Task(form, f"{pair} {note}", _only(source, kept), [target], target)

        if pair in ("ucf:hmdb", "hmdb:ucf"):
            mixed = target + self._unrelated()
            yield Task("open: eight other classes", pair, source, [mixed], mixed)
        if "jhmdb" in pair:
            for seed in SEEDS:
                yield without("open: half of J-HMDB", seed, _half_of(_classes(source), seed))
        if "lawn" in pair:
            for two in UT_PAIRS:
                yield without("open: two of UT's six", ", ".join(two), list(two))
            mixed = target + self._unrelated()[::7][:24]
            yield Task("24 unrelated clips", pair, source, [mixed], mixed)
            copies = target + self._changed(target, "copy", 0) + self._changed(target, "copy", 1)
            yield Task("near copies", pair, source, [copies], target)
            for name in _classes(source):
                few = [c for c in source if c[1] != name] + _only(source, [name])[:1]
                yield Task("a class of one source clip", f"{pair} {name}", few, [target], target)
        if pair in ("parking_lot:lawn", "hmdb5:arid5", "ucf:hmdb"):
            some = target[:: len(target) // 6]
            still = [
                (path, OTHER)
                for change in ("black", "covered", "frozen", "empty")
                for path, _ in self._changed(some, change, 0)
            ]
            yield Task("blank or frozen", pair, source, [target], target + still)
        if pair == "hmdb5:arid5":
            new = [clip for clip in target if "_val_" in clip[0].name]
            old = [clip for clip in target if clip not in new]
            yield Task("a scene for each class", "arid5:arid5 val", old, [new], new)
        if pair == "kth_outdoor:arid_dark":
            larger = self._domain("kth_indoor")
            yield Task("two sites", pair, source, [larger, target], target)
            yield Task("two sites in one folder", pair, source, [larger + target], target)

    def _domain(self, name: str) -> Set:
        return [(p, p.parent.name) for p in sorted((self._data / FOLDERS[name]).glob("*/*"))]

    def _unrelated(self) -> Set:
        clips = _only(self._domain("jhmdb_a") + self._domain("jhmdb_b"), UNRELATED)
        return [(path, OTHER) for path, _ in clips]

    def _changed(self, clips: Set, change: str, draw: int) -> Set:
        changed = []
        for number, (path, label) in enumerate(clips):
            out = self._made / f"{change}{draw}" / os.path.relpath(path, self._data)
            changed.append((write_changed(path, change, 2 * number + draw, out), label))
        return changed


def _classes(clips: Set) -> list[str]:
    return sorted({label for _, label in clips})


def _only(clips: Set, classes: list[str]) -> Set:
    return [clip for clip in clips if clip[1] in classes]


def _half_of(classes: list[str], seed: int) -> list[str]:
    return np.random.default_rng(seed).permutation(classes).tolist()[: math.ceil(len(classes) / 2)]


def _skewed(clips: Set, seed: int) -> Set:
    rng, chosen = np.random.default_rng(seed), []
    order = rng.permutation(_classes(clips)).tolist()
    for rank, name in enumerate(order):
        own = _only(clips, [name])
        count = math.ceil(len(own) * 10 ** (-rank / (len(order) - 1)))
        chosen += [own[n] for n in rng.permutation(len(own))[:count]]
    return chosen


def _halves(clips: Set) -> tuple[Set, Set]:
    """Of each class by name, so that the clips of one recording mostly stay together."""
    each = [_only(clips, [name]) for name in _classes(clips)]
    first = [clip for own in each for clip in own[: len(own) // 2]]
    return first, [clip for own in each for clip in own[len(own) // 2 :]]
