"""A run's findings in plain words."""

from tsda.runs.findings import Findings

GAPS = {0.3: "alike", 1: "somewhat apart", float("inf"): "far apart"}
ALL_CLEAR = "No sign of failure. Only labelled target clips can tell the accuracy."


def verdict(findings: Findings) -> list[str]:
    """A headline, then the evidence. It holds no estimate of accuracy."""
    lines, sample = [_headline(findings)], findings.sample
    if sample is None:
        return lines
    if findings.name:
        lines.append(f"The guard chose {findings.name}: {findings.reason}.")
    apart = next(words for most, words in GAPS.items() if sample.gap < most)
    lines.append(f"The domains are {apart}: {sample.gap:.2f} times the distance between classes.")
    if now := sample.agreement:
        then = sample.source_only_agreement
        before = f"; before adapting, on {then.alike:.0%}" if then and sample.changed else ""
        chance = f"(chance: {now.chance:.0%})"
        lines.append(f"RGB and flow agree on {now.alike:.0%} of the target {chance}{before}.")
    share, largest = max(zip(sample.shares, findings.classes, strict=True))
    used = f"{sum(share > 0 for share in sample.shares)} of {len(sample.shares)} classes"
    state = "have collapsed" if sample.collapsed else "have not collapsed"
    lines.append(f"Predictions {state}: they use {used}, and {largest} takes {share:.0%}.")
    if sample.changed:
        lines.append(f"Adapting changed the label of {sample.changed:.0%} of the target.")
    if sample.clips < findings.target_clips:
        lines.append(f"These shares are of {sample.clips} of {findings.target_clips} target clips.")
    return lines


def is_worrying(findings: Findings) -> bool:
    return _headline(findings) != ALL_CLEAR


def _headline(findings: Findings) -> str:
    sample, check = findings.sample, "Check its labels on some target clips before you rely on it."
    if sample is None:
        return "Trained on the source alone, with no target to check the model on."
    if not findings.trusted:
        kind = "source-only" if findings.name == "source_only" else "only centred on the target"
        return f"Learning from its own guesses did not look safe, so the model is {kind}. {check}"
    if sample.collapsed:
        return f"The model gives most of the target the same few classes. {check}"
    if sample.agreement and not sample.agreement.exceeds_chance():
        return f"RGB and flow agree hardly more than by chance: one may be guessing. {check}"
    return ALL_CLEAR
