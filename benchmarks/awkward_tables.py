"""What benchmarks/awkward.py found, as records and as tables."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import mean

import numpy as np

from tsda.evaluation.metrics import calibration_error
from tsda.files import write_text
from tsda.schema import Schema

RECORDS = "awkward.jsonl"
PLAIN, UNSEEN, OWN_SCENES = "as it is", "unseen recordings", "a scene for each class"
ALLOWED_LOSS = 2  # Points, or one clip if that is more.
GROUPS = {
    "video": {
        "The video suite": "ucf:hmdb hmdb:ucf hmdb5:arid5 parking_lot:lawn lawn:parking_lot "
        "kth_outdoor:kth_scale kth_outdoor:kth_indoor kth_outdoor:arid_dark",
        "hmdb5 and arid5": "hmdb5:arid5 arid5:hmdb5",
        "J-HMDB": "jhmdb_a:jhmdb_b jhmdb_b:jhmdb_a",
    },
    "image": {
        "Office-31": "amazon:webcam webcam:amazon amazon:dslr dslr:amazon dslr:webcam webcam:dslr"
    },
}

Rows = list[list[str]]


class Outcome(Schema):
    """Of one recipe on one task, in percent."""

    recipe: str
    kind: str
    form: str
    task: str
    development: bool
    clips: int  # Tested, and of the source's classes.
    source_only: float
    top1: dict[str, float]
    called_unknown: float  # Of those clips.
    unknown_accuracy: float | None = None
    hos: float | None = None
    auroc: float | None = None
    confidence: list[list[float]]  # As `bands` counts it.

    @property
    def loss(self) -> float:
        return self.source_only - self.top1["fused"]

    @property
    def is_harmed(self) -> bool:
        return self.loss > max(ALLOWED_LOSS, 100 / self.clips) + 0.01


def read_outcomes(file: Path) -> list[Outcome]:
    lines = file.read_text().splitlines() if file.exists() else []
    return [Outcome.model_validate_json(line) for line in lines]


def add_outcomes(file: Path, new: Sequence[Outcome]) -> None:
    kept = {(o.recipe, o.kind, o.form, o.task): o for o in [*read_outcomes(file), *new]}
    write_text(file, "".join(o.model_dump_json(exclude_none=True) + "\n" for o in kept.values()))


def _by(key: Callable[[Outcome], tuple], outcomes: Iterable[Outcome]) -> dict[tuple, list[Outcome]]:
    groups: dict[tuple, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(key(outcome), []).append(outcome)
    return groups


def _means(outcomes: Sequence[Outcome]) -> list[str]:
    before, after = mean(o.source_only for o in outcomes), mean(o.top1["fused"] for o in outcomes)
    return [f"{before:.1f}", f"**{after:.1f}**", f"{mean(o.called_unknown for o in outcomes):.1f}"]


def _tasks(outcomes: Sequence[Outcome]) -> Rows:
    """A row for each task as it is, and then the means."""
    plain = [outcome for outcome in outcomes if outcome.form == PLAIN]
    recipes = list(dict.fromkeys(outcome.recipe for outcome in plain))

    def cells(own: Sequence[Outcome]) -> list[str]:
        return [
            cell for group in _by(lambda o: (o.recipe,), own).values() for cell in _means(group)
        ]

    titles = [title for name in recipes for title in ("Source-only", f"`{name}`", "Unknown")]
    rows = [["Task", "Clips", *titles]]
    for (task, is_development), own in _by(lambda o: (o.task, o.development), plain).items():
        name = task.replace(":", " -> ") + (" (dev)" if is_development else "")
        rows.append([name, str(own[0].clips), *cells(own)])
    for kind in dict.fromkeys(outcome.kind for outcome in plain):
        for name, tasks in GROUPS[kind].items():
            own = [outcome for outcome in plain if outcome.task in tasks.split()]
            if len(own) == len(tasks.split()) * len(recipes):
                rows.append([f"**{name}**", "", *cells(own)])
    return rows


def _forms(outcomes: Sequence[Outcome]) -> Rows:
    rows = [
        ["Recipe", "Target", "Runs", "Source-only", "Adapted", "Unknown", "Harmed", "Worst loss"]
    ]
    for (recipe, form), own in _by(lambda o: (o.recipe, o.form), outcomes).items():
        worst = max(own, key=lambda outcome: outcome.loss)
        clips = f"{round(worst.loss * worst.clips / 100)} of {worst.clips} clips"
        loss = f"{worst.loss:.1f} ({clips})" if worst.loss > 0 else "none"
        harmed = sum(outcome.is_harmed for outcome in own)
        rows.append([f"`{recipe}`", form, str(len(own)), *_means(own), str(harmed), loss])
    return rows


def _unknown(outcomes: Sequence[Outcome]) -> Rows:
    rows = [["Recipe", "Target", "Runs", "HOS", "AUROC", "Unknown found", "Known refused"]]
    mixed = (outcome for outcome in outcomes if outcome.hos is not None)
    for (recipe, form, dev), own in _by(lambda o: (o.recipe, o.form, o.development), mixed).items():
        keys = "hos", "auroc", "unknown_accuracy", "called_unknown"
        cells = [f"{mean(getattr(outcome, key) for outcome in own):.1f}" for key in keys]
        rows.append([f"`{recipe}`", form + (" (dev)" if dev else ""), str(len(own)), *cells])
    return rows


def _confidence(outcomes: Sequence[Outcome]) -> Rows:
    spans = {"Under 0.5": slice(5), "0.5 to 0.7": slice(5, 7), "0.7 to 0.9": slice(7, 9)}
    spans["From 0.9"] = slice(9, None)
    rows = [["Recipe", "Clips", *spans, "Error", "Error of a run"]]
    shown = (outcome for outcome in outcomes if outcome.form in (PLAIN, UNSEEN))
    for (recipe, kind, form), own in _by(lambda o: (o.recipe, o.kind, o.form), shown).items():
        each = np.array([outcome.confidence for outcome in own])
        counts = (each[:, span].sum((0, 1)) for span in spans.values())
        cells = [
            f"{right / clips:.0%} of {clips:.0f}" if clips else "-" for clips, right, _ in counts
        ]
        errors = calibration_error(each.sum(0)), mean(map(calibration_error, each))
        clips = f"{kind}s, {'unseen' if form == UNSEEN else 'adapted to'}"
        rows.append([f"`{recipe}`", clips, *cells, *(f"{error:.3f}" for error in errors)])
    return rows


def _views(outcomes: Sequence[Outcome]) -> Rows:
    rows = [["Recipe", "Target", "Runs", "RGB", "Flow", "Fused", "Furthest below the better one"]]
    shown = (o for o in outcomes if o.form in (PLAIN, OWN_SCENES) and "flow" in o.top1)
    for (recipe, form), own in _by(lambda o: (o.recipe, o.form), shown).items():
        means = [f"{mean(o.top1[view] for o in own):.1f}" for view in ("rgb", "flow", "fused")]
        gap, task = max((max(o.top1.values()) - o.top1["fused"], o.task) for o in own)
        worst = f"{gap:.1f} ({task.replace(':', ' -> ')})" if gap else "none"
        rows.append([f"`{recipe}`", form, str(len(own)), *means, worst])
    return rows


TABLES = {
    "tasks": _tasks,
    "views": _views,
    "forms": _forms,
    "unknown": _unknown,
    "confidence": _confidence,
}
