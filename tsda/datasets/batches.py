"""The make-up of SPCAN's batches, and the rows of each step of an epoch."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tsda.datasets.clips import TrainingData
from tsda.media.clip import Clip

WHOLE_RUN = 0  # In the place of the epoch, in the key of a draw that goes on across epochs.


class Draw(IntEnum):
    """What a random draw is for. Its key is the seed, the stream, the epoch and this."""

    TARGETS = 0
    SOURCES = 1
    EXTRA_SOURCES = 2
    CONFIDENT = 3
    TARGET_LIKE = 4
    AUGMENTATION = 5
    NETWORK = 6  # And onwards, one for each process.


class Pick(NamedTuple):
    """A selected target clip."""

    clip: int  # Its position in the target set, which all streams share.
    label: int
    class_weight: float = 1
    domain_weight: float = 1


@dataclass(frozen=True)
class Selection:
    by_classifier: list[Pick] = field(default_factory=list)  # Sc
    by_discriminator: list[Pick] = field(default_factory=list)  # Sd
    steers_domain_batch: bool = True  # Otherwise all of that batch's targets are random ones.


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
    """h source rows, then the target rows if the method uses any.

    The class batch is the h rows round that border: n_s source rows, then n_c pseudo-labelled ones.
    The domain batch is the first h rows and the last h.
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

    @property
    def domain_rows(self) -> Tensor:
        """Made on the device: to index with a list, Python would wait for a GPU."""
        return torch.arange(-self.half, self.half, device=self.labels.device).roll(self.half)


class Plan(NamedTuple):
    """The rows of every step of an epoch."""

    make_up: MakeUp
    half: int
    steps: list[list[Row]]

    def share(self, rank: int, world: int) -> "Plan":
        """One process's rows, laid out as the whole. Together the shares hold each row once."""
        h, n_c = self.half, self.make_up.confident

        def split(rows: list[Row]) -> list[Row]:
            # The last h rows are a part of their own where Sc is not among them.
            parts = [rows[:h], rows[h:-h], rows[-h:]] if len(rows) > h else [rows]
            return [row for part in parts for row in part[rank::world]]

        half, confident = len(range(rank, h, world)), len(range(rank, n_c, world))
        source = half - confident if self.make_up.source else 0
        own = self.make_up._replace(source=source, confident=confident)
        return Plan(own, half, [split(rows) for rows in self.steps])


@dataclass(frozen=True)
class Planner:
    data: TrainingData
    half: int
    samples: int  # In an epoch.
    fixed_steps: bool  # Whether pseudo-labelled rows count towards `samples`.
    key: list[int]  # Starts every random draw.

    def epoch(self, epoch: int, selection: Selection, drawn: tuple[int, int]) -> Plan:
        """Sources and random targets go on from where `drawn` left them, so all get their turn."""
        data, sc, sd = self.data, selection.by_classifier, selection.by_discriminator
        n = make_up(self.half, self.samples, len(data.target), len(sc), len(sd))
        if not selection.steers_domain_batch:
            n = n._replace(target_like=0, random=self.half)
        main = self._drawn(len(data.source), epoch, Draw.SOURCES)
        if self.fixed_steps:
            main = self._drawn(len(data.source), WHOLE_RUN, Draw.SOURCES, drawn[0])
        extra = self._drawn(len(data.source), epoch, Draw.EXTRA_SOURCES)
        from_sc = self._drawn(len(sc), epoch, Draw.CONFIDENT)
        from_sd = self._drawn(len(sd), epoch, Draw.TARGET_LIKE)
        from_all = self._drawn(len(data.target), WHOLE_RUN, Draw.TARGETS, drawn[1])
        rng, steps = self._seeds(epoch), []
        for _ in range(max(1, self.samples // (self.half if self.fixed_steps else n.source))):
            sources = [*islice(extra, n.confident), *islice(main, n.source)]
            targets = [sc[i] for i in islice(from_sc, n.confident)]
            targets += [sd[i] for i in islice(from_sd, n.target_like)]
            targets += [Pick(i, -1, 0, 1) for i in islice(from_all, n.random if data.target else 0)]
            rows = [Row(data.source[i], next(rng), data.labels[i], 1, 1) for i in sources]
            steps.append(rows + [Row(data.target[p.clip], next(rng), *p[1:]) for p in targets])
        return Plan(n, self.half, steps)

    def target_epoch(self, epoch: int, selection: Selection) -> Plan:
        """One pass over the pseudo-labelled clips alone, h to a step."""
        sc, rng = selection.by_classifier, self._seeds(epoch)
        order = (sc[i] for i in self._drawn(len(sc), epoch, Draw.CONFIDENT))
        steps = [
            [Row(self.data.target[p.clip], next(rng), *p[1:]) for p in islice(order, self.half)]
            for _ in range(max(1, len(sc) // self.half))
        ]
        return Plan(MakeUp(0, 0, 0, 0), self.half, steps)

    def _drawn(self, size: int, epoch: int, draw: Draw, start: int = 0) -> Iterator[int]:
        return shuffled(size, [*self.key, epoch, draw], start)

    def _seeds(self, epoch: int) -> Iterator[int]:
        only_round = 0
        rng = np.random.default_rng([*self.key, epoch, Draw.AUGMENTATION, only_round])
        return (int(rng.integers(2**63)) for _ in count())


def picks(chosen: Tensor, labels: Tensor, *weights: Tensor) -> list[Pick]:
    """The clips at the positions `chosen`. The other tensors cover all targets."""
    columns = chosen, *(column[chosen] for column in (labels, *weights))
    return [Pick(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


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
