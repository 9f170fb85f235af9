"""A run's findings in plain words: what was found, how far to trust it, and what to do next."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tsda.evaluation.agreement import Agreement
from tsda.recipes.guard import Grounds
from tsda.runs.findings import Findings, Sample, SiteFindings

GAPS = {0.3: "alike", 1: "somewhat apart", float("inf"): "far apart"}
ALL_CLEAR = "No sign of failure. Only labelled target clips can tell the accuracy."
SMALL_CLASS = 5  # Source clips: fewer are too few.
MANY_UNKNOWN = 0.15
WEAK_GROUNDS = 0.5
ONE_CLASS = 0.8  # Where a class has this share, agreeing by chance is all that is possible.
MOST_NAMES = 10
CHECK = "Check its labels on some target clips before you rely on it."
LABEL_SOME = "label a few clips of each class from {}, and add them to the source."
MEASURE = "to know the accuracy, label some target clips and run `tsda test RUN --target THOSE`."
MEASURE_EVENTS = (
    "`tsda detect RUN FOOTAGE` finds events. To know how well, mark those of some recordings in a "
    "table, and run `tsda test RUN --recordings TABLE`."
)


class Worry(NamedTuple):
    finding: str
    advice: str


def verdict(findings: Findings) -> list[str]:
    """A headline, then the evidence, then the next steps."""
    if findings.sample is None:
        return ["Trained on the source alone, with no target to check the model on."]
    worries = list(_worries(findings, findings.sample))
    headline = f"{worries[0].finding} {CHECK}" if worries else ALL_CLEAR
    lines = [headline, *(worry.finding for worry in worries[1:])]
    if findings.name:
        lines.append(f"The guard chose {findings.name}: {findings.reason}.")
    if findings.is_recorded:
        lines.append("The target's clips are short windows of the recordings, where things move.")
    gap = findings.sample.gap
    apart = next(words for most, words in GAPS.items() if gap < most)
    lines.append(f"The domains are {apart}: {gap:.2f} times the distance between classes.")
    for site in findings.sites:
        if any(site.counts) or not findings.is_recorded:
            lines += _of_site(site, findings.classes)
    if not findings.sites:
        lines += _of_sample(findings, findings.sample)
    measure = MEASURE_EVENTS if findings.is_recorded else MEASURE
    steps = dict.fromkeys(worry.advice for worry in worries if worry.advice)
    return [*lines, *(f"Next: {step}" for step in [*steps, measure])]


def is_worrying(findings: Findings) -> bool:
    return verdict(findings)[0] != ALL_CLEAR


def _worries(findings: Findings, sample: Sample) -> Iterator[Worry]:
    """The gravest comes first."""
    if not findings.trusted:
        kind = "source-only" if findings.name == "source_only" else "only centred on the target"
        yield Worry(f"Learning from its own guesses did not look safe, so the model is {kind}.", "")
    for site in findings.sites:
        where = "the target" if len(findings.sites) == 1 else site.name
        if findings.is_recorded and not any(site.counts):
            advice = "add recordings in which the classes occur. They need no labels."
            yield Worry(f"Nothing like an event happens in {where}, so little was learnt.", advice)
        else:
            yield from _site_worries(site, where)
    if sample.collapsed and not findings.is_recorded:  # Most of a recording may be one thing.
        advice = "if the target does hold other classes, add labelled clips from it to the source."
        yield Worry("The model gives most of the target the same few classes.", advice)
    if not findings.sites:
        yield from _disagreement(sample.agreement, "the target")
    counts = (round(share * findings.source_clips) for share in findings.source_shares)
    small = [f"{c} ({n})" for c, n in zip(findings.classes, counts, strict=True) if n < SMALL_CLASS]
    if small:
        advice = f"give each class at least {SMALL_CLASS} source clips, from different scenes."
        yield Worry(f"These classes have too few source clips: {_some(small)}.", advice)


def _site_worries(site: SiteFindings, where: str) -> Iterator[Worry]:
    if site.unknown > MANY_UNKNOWN:
        finding = (
            f"{site.unknown:.0%} of {where} looks like none of the classes, or blank or frozen."
        )
        advice = (
            "look at the unknown clips in the report. Give any action that matters a class, "
            "and each camera a path of its own."
        )
        yield Worry(finding, advice)
    if not any(site.counts):
        return
    stays = "so the model there is mostly the source-only one"
    if site.clarity < WEAK_GROUNDS:
        finding = f"The source's classes hardly show in {where}, {stays}."
        yield Worry(finding, LABEL_SOME.format(where))
    elif site.plenty < WEAK_GROUNDS:
        advice = f"add more clips to {where}, of all that happens there. They need no labels."
        yield Worry(f"Many classes have few or no clips in {where}, {stays}.", advice)
    if max(site.counts) < ONE_CLASS * sum(site.counts):
        yield from _disagreement(site.agreement, where)


def _disagreement(agreement: Agreement | None, where: str) -> Iterator[Worry]:
    if agreement and not agreement.exceeds_chance():
        finding = f"RGB and flow agree hardly more than by chance in {where}: one may be guessing."
        yield Worry(finding, LABEL_SOME.format(where))


def _of_site(site: SiteFindings, classes: Sequence[str]) -> Iterator[str]:
    clips = "1 clip" if site.clips == 1 else f"{site.clips} clips"
    yield (
        f"{site.name}, {clips}: {site.unknown:.0%} look unknown. Adapting, at "
        f"{Grounds(site.clarity, site.plenty).strength:.0%} strength, "
        f"changed {site.changed:.0%} of the labels."
    )
    agreeing = (
        f" {_agreeing(site.agreement)} before they teach each other." if site.agreement else ""
    )
    yield f"The model's mean confidence there is {site.confidence:.0%}.{agreeing}"
    if never := [name for name, count in zip(classes, site.counts, strict=True) if not count]:
        yield f"Never predicted there: {_some(never)}. That is a fault only if they do occur."


def _of_sample(findings: Findings, sample: Sample) -> Iterator[str]:
    if sample.agreement:
        then = sample.source_only_agreement
        before = f"; before adapting, on {then.alike:.0%}" if then and sample.changed else ""
        yield f"{_agreeing(sample.agreement)}{before}."
    shares = list(zip(sample.shares, findings.classes, strict=True))
    state = "have collapsed" if sample.collapsed else "have not collapsed"
    yield f"Predictions {state}: {max(shares)[1]} takes {max(shares)[0]:.0%}."
    if never := [name for share, name in shares if not share]:
        yield f"Never predicted: {_some(never)}."
    if sample.changed:
        yield f"Adapting changed the label of {sample.changed:.0%} of the target."
    if sample.clips < findings.target_clips:
        yield f"These shares are of {sample.clips} of {findings.target_clips} target clips."


def _agreeing(agreement: Agreement) -> str:
    return f"RGB and flow agree on {agreement.alike:.0%} (chance: {agreement.chance:.0%})"


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + more
