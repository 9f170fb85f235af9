"""From entries to checked clips."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from tsda.console import log
from tsda.datasets.cache import Excerpted, open_videos
from tsda.datasets.entry import Entry, is_video, kind_of
from tsda.datasets.habits import Habits
from tsda.datasets.remarks import Remarks
from tsda.datasets.sites import Site
from tsda.datasets.stored import open_stored
from tsda.errors import InputError, listed
from tsda.files import each_file
from tsda.media.clip import WHOLE, Clip, Modality
from tsda.media.image import open_picture
from tsda.media.store import Extraction, StoredClip
from tsda.media.timing import NEAR, Rates


@dataclass(frozen=True)
class TrainingData:
    """All that training may see: the target has no labels, and its order follows from content."""

    classes: list[str]
    source: list[Clip]
    labels: list[int]
    target: list[Clip]
    extraction: Extraction | None  # None for images.
    only_surveyed: list[Clip] = field(default_factory=list)  # The target, if training needs none.
    sites: list[Site] = field(default_factory=list)  # The target again, by where it is from.
    habits: Habits | None = None  # None for images.

    def facts(self, modalities: Collection[Modality]) -> dict[str, Any]:
        """What a model that reads these must record."""
        rates = self.rates if "flow" in modalities else None
        facts = {"classes": self.classes, "extraction": self.extraction, "habits": self.habits}
        return facts | {"rates": rates}

    @property
    def rates(self) -> Rates | None:
        """What a model learns of frame rates. It needs none where motion is measured in time."""
        if self.extraction is None or self.extraction.fps:
            return None
        return Rates.learnt(rates_of(self.source), rates_of(self.target))


def open_clips(
    entries: Sequence[Entry],
    modalities: Collection[Modality],
    configured: Extraction,
    of_model: Extraction | None = None,
    learnt: Rates | None = None,
) -> tuple[list[Clip], Extraction | None]:
    """A clip for each entry, which are of one kind, and the settings that videos share.

    Those are the model's, or else the stored clips', or else the config's. Other footage is
    extracted to match. `learnt` are the model's rates, if it took frames as they came.
    """
    if kind_of(entries[0].path) == "image":
        open_one = partial(open_picture, among=len(entries))
        return list(each_file(open_one, [entry.path for entry in entries], "images")), None
    stored, settings = open_stored(entries, modalities, configured, of_model)
    wanted, remarks = [(entry.path, entry.span or WHOLE) for entry in entries], Remarks()
    clips = _brought_to(settings, wanted, stored)
    if of_model is None and configured.fps and not settings.fps and _differ_in_rate(clips.values()):
        log.info("The stored clips differ in their frame rates, so their flow is computed anew")
        settings = settings.prepared_like(configured)
        clips = _brought_to(settings, wanted, stored)
    if far := [own for own in wanted if settings.fitted(learnt, clips[own].rates) != settings]:
        for own in far:
            remarks.add_rescaled(own[0], clips[own].rates)
        clips |= _brought_to(settings.fitted(learnt, clips[far[0]].rates), far, stored)
    for own in wanted:
        remarks.add_stored(own[0], clips[own].record)
    remarks.say()
    return [clips[own] for own in wanted], settings


def _brought_to(
    settings: Extraction, wanted: Sequence[Excerpted], stored: Mapping[Path, StoredClip]
) -> dict[Excerpted, StoredClip]:
    """A stored clip whose flow was prepared otherwise is extracted again, from its own frames."""
    fitting = {path: clip for path, clip in stored.items() if clip.fits(settings)}
    clips = {(path, span): fitting[path].part(span) for path, span in wanted if path in fitting}
    if others := [own for own in wanted if own not in clips]:
        for (path, span), clip in open_videos(others, settings).items():
            identity = stored[path].part(span).identity if path in stored else clip.identity
            clips[path, span] = replace(clip, identity=identity)
    return clips


def _differ_in_rate(clips: Collection[StoredClip]) -> bool:
    known = [clip.rates for clip in clips if clip.rates]
    return bool(known) and max(r.fps for r in known) > NEAR * min(r.distinct_fps for r in known)


def rates_of(clips: Sequence[Clip]) -> list[Rates | None]:
    return [clip.rates if isinstance(clip, StoredClip) else None for clip in clips]


def identities(entries: Sequence[Entry], clips: Sequence[Clip]) -> dict[Path, str]:
    return {entry.name: clip.identity for entry, clip in zip(entries, clips, strict=True)}


def check_repeats(identities: Mapping[Path, str]) -> None:
    """Refuse a video beside its own extracted clip. Plain copies are named: UCF101 has some."""
    copies = defaultdict(list)
    for path, identity in identities.items():
        copies[identity].append(path)

    def name_and_form(path: Path) -> tuple[str, str]:
        return (path.name, "frames") if path.is_dir() else (path.stem, str(is_video(path)))

    repeats, doubled = [], []
    for paths in (paths for paths in copies.values() if len(paths) > 1):
        repeats.append(" and ".join(map(str, paths if len(paths) <= 3 else [*paths[:3], "more"])))
        forms = set(map(name_and_form, paths))
        if len(forms) > len({name for name, _ in forms}):
            doubled.append(repeats[-1])
    if doubled:
        raise InputError(f"these are one video in two forms; keep one form:{listed(doubled, 5)}")
    if repeats:
        log.warning(
            "These are copies of one file. A recipe learns from one; elsewhere each counts:"
            + listed(repeats, 5)
        )
