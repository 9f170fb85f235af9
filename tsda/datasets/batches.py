"""The make-up of SPCAN's batches, and the rows of each step of an epoch."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from torch import Tensor

from tsda.datasets.clips import TrainingData
from tsda.media.store import Clip


class Pick(NamedTuple):
    """A selected target clip."""

    clip: int  # Its position in the target set, which all streams share.
    label: int
    class_weight: float
    domain_weight: float


@dataclass(frozen=True)
class Selection:
    by_classifier: list[Pick] = field(default_factory=list)  # Sc
    by_discriminator: list[Pick] = field(default_factory=list)  # Sd


class MakeUp(NamedTuple):
    """Rows per batch: the paper's n_s, n_c, n_d and n_r."""

    source: int
    confident: int
    target_like: int
    random: int


class Row(NamedTuple):
    clip: Clip
    seed: int  # Of its snippets and augmentation.
    label: int
    class_weight: float
    domain_weight: float


@dataclass(frozen=True)
class Batch:
    """h source rows, then h target rows if the method uses any. Together: the domain batch.

    The class batch is the h rows round the middle: n_s source rows, then n_c pseudo-labelled ones.
    """

    snippets: Tensor
    labels: Tensor
    class_weights: Tensor
    domain_weights: Tensor
    half: int  # h
    confident: int  # n_c

    @property
    def class_rows(self) -> slice:
        return slice(self.confident, self.confident + self.half)


def make_up(half: int, sources: int, targets: int, confident: int, target_like: int) -> MakeUp:
    """The pseudo-labelled share of the class batch is that of Sc in all labelled clips."""
    n_s = half * sources // (sources + confident)
    if confident:
        n_s = min(max(n_s, half // 2), half - 1)
    n_d = (2 * n_s * target_like + targets) // (2 * targets) if target_like else 0
    return MakeUp(n_s, half - n_s, n_d, n_s - n_d)


def shuffled(size: int, key: list[int], start: int = 0) -> Iterator[int]:
    """0 to size - 1, reshuffled whenever they run out, from draw number `start` on."""
    first, skip = divmod(start, size)
    for round_ in count(first):
        yield from np.random.default_rng([*key, round_]).permutation(size)[skip:].tolist()
        skip = 0


def plan_epoch(
    data: TrainingData,
    selection: Selection,
    half: int,
    key: list[int],
    epoch: int,
    targets_drawn: int,
) -> tuple[MakeUp, list[list[Row]]]:
    """The rows of every step. Random targets go on from `targets_drawn`, so all get their turn."""
    sc, sd = selection.by_classifier, selection.by_discriminator
    n = make_up(half, len(data.source), len(data.target), len(sc), len(sd))
    sizes = len(data.source), len(data.source), len(sc), len(sd)
    main, extra, from_sc, from_sd = (
        shuffled(size, [*key, epoch, pool]) for pool, size in enumerate(sizes, 1)
    )
    from_all = shuffled(len(data.target), [*key, 0, 0], targets_drawn)
    rng = np.random.default_rng([*key, epoch, 5, 0])

    def row(clip: Clip, label: int, class_weight: float, domain_weight: float) -> Row:
        return Row(clip, int(rng.integers(2**63)), label, class_weight, domain_weight)

    steps = []
    for _ in range(max(1, len(data.source) // n.source)):
        sources = [*islice(extra, n.confident), *islice(main, n.source)]
        picks = [sc[i] for i in islice(from_sc, n.confident)]
        picks += [sd[i] for i in islice(from_sd, n.target_like)]
        picks += [Pick(i, -1, 0, 1) for i in islice(from_all, n.random if data.target else 0)]
        steps.append(
            [row(data.source[i], data.labels[i], 1, 1) for i in sources]
            + [row(data.target[pick.clip], *pick[1:]) for pick in picks]
        )
    return n, steps
