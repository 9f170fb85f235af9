"""The training loop that every method shares."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tsda.config import Config
from tsda.datasets.batches import Batch, Row, Selection, plan_epoch
from tsda.datasets.clips import TrainingData
from tsda.datasets.snippets import SnippetReader, load_ahead
from tsda.engine.exchange import lessons
from tsda.engine.inference import score_clips
from tsda.engine.stream import Stream
from tsda.errors import InputError
from tsda.methods.schedule import Progress


@dataclass
class Loop:
    streams: Sequence[Stream]  # In training order.
    data: TrainingData
    config: Config

    def __post_init__(self) -> None:
        self.stage1_epochs, self.epochs = self.config.stages(len(self.data.source))

    def run_epoch(self, epoch: int, advance: Callable[[float], None]) -> Iterator[dict[str, Any]]:
        """Train each stream for one epoch, yielding its record. `advance` adds up to 1."""
        turns: Iterable[tuple[Stream, Selection]] = [(s, Selection()) for s in self.streams]
        if epoch > self.stage1_epochs and self.streams[0].method.teacher:
            turns = lessons(self.streams, self._score, self.epochs)
        for stream, selection in turns:
            yield self._train(stream, selection, epoch, advance)

    def _score(self, stream: Stream) -> dict[str, Tensor]:
        method = stream.method.eval()
        return score_clips(
            stream.network, method.score, self.data.target, stream.reader, 1, stream.runtime
        )

    def _train(
        self, stream: Stream, selection: Selection, epoch: int, advance: Callable[[float], None]
    ) -> dict[str, Any]:
        half, stage = self.config.batch_size // 2, 1 if epoch <= self.stage1_epochs else 2
        n, steps = plan_epoch(self.data, selection, half, stream.key, epoch, stream.targets_drawn)
        stream.seed_torch(epoch)
        stream.method.train()
        totals: dict[str, float] = defaultdict(float)
        correct = 0
        for j, batch in enumerate(_batches(stream, steps, half, n.confident)):
            p = (epoch - 1 + j / len(steps)) / self.epochs
            progress = Progress(p, stage, self.config.optimizer.lr)
            with stream.runtime.autocast():
                losses, logits = stream.method(batch, progress)
            for name, loss in losses.items():
                totals[name] += loss.item()
                if not math.isfinite(totals[name]):
                    raise InputError(
                        f"the {name} loss of the {stream.modality} stream is {loss.item()} at step "
                        f"{j + 1} of epoch {epoch}; try a lower optimizer.lr"
                    )
            self._update(stream, torch.stack(list(losses.values())).sum(), progress)
            correct += int((logits[: n.source].argmax(1) == batch.labels[n.confident : half]).sum())
            advance(1 / (len(steps) * len(self.streams)))

        stream.accuracies.append(correct / (len(steps) * n.source))
        stream.targets_drawn += len(steps) * n.random
        labels = Counter(pick.label for pick in selection.by_classifier)
        return {
            "epoch": epoch,
            "stage": stage,
            "stream": stream.modality,
            "steps": len(steps),
            "lr": progress.lr * progress.rate_factor,
            "losses": {name: total / len(steps) for name, total in totals.items()},
            "source_accuracy": 100 * stream.accuracies[-1],
            "method": stream.method.report(),
            "css": len(selection.by_classifier),
            "dss": len(selection.by_discriminator),
            "class_shares": {
                name: labels[k] / labels.total()
                for k, name in enumerate(self.data.classes)
                if labels
            },
        }

    def _update(self, stream: Stream, loss: Tensor, progress: Progress) -> None:
        for group in stream.optimizer.param_groups:
            group["lr"] = group["initial_lr"] * progress.rate_factor
        loss.backward()
        if limit := self.config.optimizer.clip_norm:
            torch.nn.utils.clip_grad_norm_(stream.method.parameters(), limit)
        stream.optimizer.step()
        stream.optimizer.zero_grad()
        stream.method.after_step(progress)


def _read_step(reader: SnippetReader, scales: Sequence[float], rows: list[Row]) -> Tensor:
    return torch.stack([reader.augmented(row.clip, scales, row.seed) for row in rows])


def _batches(stream: Stream, steps: list[list[Row]], half: int, confident: int) -> Iterator[Batch]:
    device = stream.runtime.device
    read = partial(_read_step, stream.reader, stream.scales)
    for rows, snippets in zip(steps, load_ahead(read, steps, stream.runtime.workers), strict=True):
        yield Batch(
            snippets.to(device),
            torch.tensor([row.label for row in rows], device=device),
            torch.tensor([row.class_weight for row in rows], dtype=torch.float32, device=device),
            torch.tensor([row.domain_weight for row in rows], dtype=torch.float32, device=device),
            half,
            confident,
        )
