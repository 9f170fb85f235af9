"""Choose among a recipe's models by evidence that needs no labels."""

from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from tsda.evaluation.evidence import agreement, classes_in_use, corroborate, has_collapsed
from tsda.recipes.self_training import PRIORS, Candidate

CANDIDATES = "source_only", "aligned", *PRIORS, "fine_tuned"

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
    classes = candidate.labels.shape[1]
    labels = functional.one_hot(candidate.labels.argmax(1), classes) - 1 / classes
    errors = ((own - labels).square().sum() for own in candidate.scores.values())
    return float(min(errors) / (labels - labels.mean(0)).square().sum().clamp(min=1e-6))


def choose_heads(candidates: Mapping[str, Candidate]) -> Choice:
    """Among source_only, aligned and a self-trained one for each prior."""
    plain, aligned = candidates["source_only"], candidates["aligned"]
    clips, classes = plain.labels.shape
    if clips < 2 * classes:
        reason = (
            f"{classes} classes need at least {2 * classes} target clips, and there are {clips}"
        )
        return Choice("source_only", reason, False)

    def untrusted(reason: str) -> Choice:
        lopsided = classes_in_use(plain.labels) < 0.7 * classes
        if lopsided and len(plain.scores) == 2 and agreement(*plain.scores.values()).alike < 0.8:
            return Choice("aligned", f"{reason}, and source_only leans to few classes", False)
        return Choice("source_only", reason, False)

    if len(aligned.scores) == 2 and not corroborate(*aligned.scores.values()):
        if agreement(*aligned.scores.values()).exceeds_chance(0.2):
            return untrusted(
                f"{clips} target clips are too few to show that RGB and flow agree: add more"
            )
        return untrusted("RGB and flow agree hardly more than by chance")
    misfits = {name: misfit(candidates[name]) for name in PRIORS}
    best = "balanced" if misfits["balanced"] <= TOLERANCE * misfits["skewed"] else "skewed"
    if has_collapsed(candidates[best].labels) and not has_collapsed(plain.labels):
        return untrusted("self-training collapsed onto few classes")
    if misfits[best] > MOST_MISFIT:
        return untrusted(f"self-training found no clear classes (misfit {misfits[best]:.2f})")
    fits = ", ".join(f"{name} {value:.2f}" for name, value in misfits.items())
    return Choice(best, f"the target's classes look {best} (misfit: {fits})", True)


def choose_networks(frozen: Choice, teacher: Tensor, networks: Tensor) -> Choice:
    """Whether the fine-tuned networks, whose fused logits these are, join the frozen choice."""
    alike = (found := agreement(teacher, networks)).alike
    if not found.exceeds_chance(0.5):
        reason = f"the fine-tuned networks agree with it on only {alike:.0%} of the clips"
        return Choice(frozen.name, f"{frozen.reason}; {reason}", True)
    reason = f"the fine-tuned networks agree with the frozen heads on {alike:.0%} of the clips"
    return Choice("fine_tuned", f"{frozen.reason}, and {reason}", True)
