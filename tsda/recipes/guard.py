"""Choose among a recipe's models by evidence that needs no labels."""

from collections.abc import Mapping
from typing import NamedTuple

from torch.nn import functional

from tsda.evaluation.evidence import agreement, classes_in_use, corroborate, has_collapsed
from tsda.media.clip import Modality
from tsda.models.fusion import fuse_by_modality
from tsda.recipes.self_training import PRIORS, Candidate

TOLERANCE = 1.07  # The freer prior fits a little better even where the classes are balanced.
MOST_MISFIT = 0.5


class Choice(NamedTuple):
    name: str
    reason: str
    trusted: bool  # Whether pseudo-labels were found fit to learn from.


def misfit(candidate: Candidate) -> float:
    """How much of the labels' variance the best stream fails to predict from the other clips.

    Labels that cut a real class in two, or that merge two, are hard to predict.
    """
    classes = candidate.probabilities.shape[1]
    labels = functional.one_hot(candidate.probabilities.argmax(1), classes) - 1 / classes
    errors = ((own - labels).square().sum() for own in candidate.scores.values())
    return float(min(errors) / (labels - labels.mean(0)).square().sum().clamp(min=1e-6))


def choose(
    candidates: Mapping[str, Candidate], weights: Mapping[str, float], reads: Mapping[str, Modality]
) -> Choice:
    """Among source_only, aligned and a self-trained one for each prior."""
    plain, aligned = candidates["source_only"], candidates["aligned"]
    clips, classes = plain.probabilities.shape
    if clips < 2 * classes:
        reason = (
            f"{classes} classes need at least {2 * classes} target clips, and there are {clips}"
        )
        return Choice("source_only", reason, False)

    has_both = len(set(reads.values())) > 1
    plain_sides, sides = (fuse_by_modality(own.scores, weights, reads) for own in (plain, aligned))

    def untrusted(reason: str) -> Choice:
        lopsided = classes_in_use(plain.probabilities) < 0.7 * classes
        if lopsided and has_both and agreement(*plain_sides).alike < 0.8:
            return Choice("aligned", f"{reason}, and source_only leans to few classes", False)
        return Choice("source_only", reason, False)

    if has_both and not corroborate(*sides):
        if agreement(*sides).exceeds_chance():
            return untrusted(
                f"{clips} target clips are too few to show that RGB and flow agree: add more"
            )
        return untrusted("RGB and flow agree hardly more than by chance")
    misfits = {name: misfit(candidates[name]) for name in PRIORS}
    best = "balanced" if misfits["balanced"] <= TOLERANCE * misfits["skewed"] else "skewed"
    if has_collapsed(candidates[best].probabilities) and not has_collapsed(plain.probabilities):
        return untrusted("self-training collapsed onto few classes")
    if misfits[best] > MOST_MISFIT:
        return untrusted(f"self-training found no clear classes (misfit {misfits[best]:.2f})")
    fits = ", ".join(f"{name} {value:.2f}" for name, value in misfits.items())
    return Choice(best, f"the target's classes look {best} (misfit: {fits})", True)
