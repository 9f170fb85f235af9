"""The training loop that every method shares."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tsda import ranks
from tsda.config import PaperConfig, StreamConfig
from tsda.datasets.batches import Batch, Plan, Planner, Row, Selection
from tsda.datasets.clips import TrainingData
from tsda.datasets.snippets import SnippetReader
from tsda.engine.exchange import lessons
from tsda.engine.stream import Stream
from tsda.errors import InputError
from tsda.media.clip import Clip
from tsda.methods.schedule import Course, Progress
from tsda.models.folding import folded
from tsda.models.inference import score_clips


@dataclass
class Loop:
    streams: Sequence[Stream]  # In training order.
    data: TrainingData
    config: PaperConfig

    def __post_init__(self) -> None:
        sources, config = len(self.data.source), self.config
        self.samples = config.epoch_samples(sources, len(self.data.target))
        stages = config.stages(self.samples)
        self.course = Course(*stages, config.optimizer.lr, sources, config.batch_size // 2)
        self.epochs = self.course.epochs + self.streams[0].method.target_epochs

    def run_epoch(self, epoch: int, advance: Callable[[float], None]) -> Iterator[dict[str, Any]]:
        """Train each stream for one epoch, yielding its record. `advance` adds up to 1."""
        stage = self._stage(epoch)
        turns: Iterable[tuple[Stream, Selection]] = [(s, Selection()) for s in self.streams]
        if stage == 3 or (stage == 2 and self.streams[0].method.teacher):
            turns = lessons(self.streams, self._score, self.course)
        for stream, selection in turns:
            yield self._train(stream, selection, epoch, advance)

    def _stage(self, epoch: int) -> int:
        if epoch <= self.course.stage1_epochs:
            return 1
        return 2 if epoch <= self.course.epochs else 3

    def _progress(self, epoch: int, done: float) -> Progress:
        """`done` is the finished share of the epoch."""
        optimizer = self.config.optimizer
        finished = epoch - 1 if optimizer.decay == "epoch" else epoch - 1 + done
        p = min(finished / self.course.epochs, 1)
        return Progress(p, self._stage(epoch), optimizer.lr, optimizer.decay != "none")

    def _plan(self, stream: Stream, selection: Selection, epoch: int) -> Plan:
        fixed_steps = self.config.epoch_size != "source"
        planner = Planner(self.data, self.course.half, self.samples, fixed_steps, stream.key)
        if self._stage(epoch) == 3:
            return planner.target_epoch(epoch, selection)
        return planner.epoch(epoch, selection, stream.drawn)

    def _score(self, stream: Stream) -> dict[str, Tensor]:
        read_out, reader = stream.method.eval().score, stream.reader
        network = folded(stream.network, reader.crop)

        def score(clips: Sequence[Clip]) -> dict[str, Tensor]:
            return score_clips(network, read_out, clips, reader, 1, stream.runtime)

        return ranks.sharded_rows(score, self.data.target)

    def _train(
        self, stream: Stream, selection: Selection, epoch: int, advance: Callable[[float], None]
    ) -> dict[str, Any]:
        plan = self._plan(stream, selection, epoch)
        own, n, steps = plan.share(ranks.RANK, ranks.WORLD), plan.make_up, len(plan.steps)
        stream.seed_torch(epoch)
        stream.method.train()
        totals: dict[str, float] = defaultdict(float)
        correct = torch.zeros((), dtype=torch.long, device=stream.runtime.device)
        for j, batch in enumerate(_batches(stream, own)):
            progress = self._progress(epoch, j / steps)
            losses, logits = self._step(stream, batch, progress)
            for name, loss in losses.items():
                totals[name] += loss
                if not math.isfinite(loss):
                    raise InputError(
                        f"the {name} loss of the {stream.modality} stream is {loss} at step "
                        f"{j + 1} of epoch {epoch}; try a lower optimizer.lr"
                    )
            right = logits.argmax(1) == batch.labels[batch.class_rows]
            correct += right[: own.make_up.source].sum()
            advance(1 / (steps * len(self.streams)))

        stream.pool_statistics()
        if n.source:
            stream.accuracies.append(int(ranks.add_up(correct)) / (steps * n.source))
        sources, targets = stream.drawn
        stream.drawn = sources + steps * n.source, targets + steps * n.random
        stream.epoch = epoch
        labels = Counter(pick.label for pick in selection.by_classifier)
        return {
            "epoch": epoch,
            "stage": progress.stage,
            "stream": stream.modality,
            "steps": steps,
            "lr": progress.lr * progress.rate_factor,
            "losses": {name: total / steps for name, total in totals.items()},
            "source_accuracy": 100 * stream.accuracies[-1] if n.source else None,
            "method": stream.method.report(),
            "css": len(selection.by_classifier),
            "dss": len(selection.by_discriminator),
            "class_shares": {
                name: labels[k] / labels.total()
                for k, name in enumerate(self.data.classes)
                if labels
            },
        }

    def _step(
        self, stream: Stream, batch: Batch, progress: Progress
    ) -> tuple[dict[str, float], Tensor]:
        """One update. Returns the losses of all processes' rows, and this process's logits."""
        losses, logits, observed = stream.forward(batch, progress)
        share = batch.half / self.course.half
        terms = torch.stack(list(losses.values())) * share
        (terms.sum() * ranks.WORLD).backward()  # The gradients are averaged over the processes.
        if limit := self.config.optimizer.clip_norm:
            torch.nn.utils.clip_grad_norm_(stream.method.parameters(), limit)
        for group in stream.optimizer.param_groups:
            group["lr"] = group["initial_lr"] * progress.rate_factor
        stream.optimizer.step()
        stream.optimizer.zero_grad()
        if observed is not None:
            stream.method.after_step(ranks.add_up(observed * share), progress)
        return dict(zip(losses, ranks.add_up(terms.detach()).tolist(), strict=True)), logits


def describe_record(record: dict[str, Any], epochs: int) -> str:
    parts = [f"epoch {record['epoch']}/{epochs} {record['stream']:4}"]
    parts += [f"{name} loss {value:.3f}" for name, value in record["losses"].items()]
    if record["source_accuracy"] is not None:
        parts.append(f"source accuracy {record['source_accuracy']:.1f}")
    for name, values in record["method"].items():
        parts.append(f"{name} " + " ".join(f"{value:.2f}" for value in values))
    if record["css"] or record["dss"]:
        largest = sorted(record["class_shares"].items(), key=lambda item: -item[1])
        shares = ", ".join(f"{name} {share:.0%}" for name, share in largest[:6])
        parts.append(f"CSS {record['css']} ({shares})  DSS {record['dss']}")
    return "  ".join(parts)


def _read_step(reader: SnippetReader, config: StreamConfig, rows: list[Row]) -> Tensor:
    return torch.stack([reader.augmented(row.clip, config, row.seed) for row in rows])


def _batches(stream: Stream, plan: Plan) -> Iterator[Batch]:
    device, read = stream.runtime.device, partial(_read_step, stream.reader, stream.config)
    for rows, snippets in zip(plan.steps, stream.runtime.loader.map(read, plan.steps), strict=True):
        yield Batch(
            snippets.to(device, non_blocking=True),
            torch.tensor([row.label for row in rows], device=device),
            torch.tensor([row.class_weight for row in rows], dtype=torch.float32, device=device),
            torch.tensor([row.domain_weight for row in rows], dtype=torch.float32, device=device),
            plan.half,
            plan.make_up.confident,
        )
