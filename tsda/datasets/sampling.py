"""Which frames of a clip make up its snippets (Wang et al., 2016)."""

import numpy as np


def training_starts(items: int, length: int, snippets: int, rng: np.random.Generator) -> list[int]:
    """One random start in each of `snippets` equal segments."""
    choices = max(items - length + 1, 0)
    segment = choices // snippets
    if segment:
        return [k * segment + int(rng.integers(segment)) for k in range(snippets)]
    return sorted(int(rng.integers(max(choices, 1))) for _ in range(snippets))


def evaluation_starts(items: int, length: int, snippets: int) -> list[int]:
    """The middle of each segment."""
    choices = max(items - length + 1, 0)
    return [choices * (2 * k + 1) // (2 * snippets) for k in range(snippets)]


def snippet_indices(starts: list[int], items: int, length: int) -> list[int]:
    """`length` items from each start on; past the clip's end, the last one repeats."""
    return [min(start + offset, items - 1) for start in starts for offset in range(length)]
