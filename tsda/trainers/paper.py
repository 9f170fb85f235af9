"""Train a network on each stream with one of the papers' methods."""

import copy
import time
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from tsda import ranks
from tsda.config import PaperConfig
from tsda.console import log, progress_bar
from tsda.datasets.clips import TrainingData
from tsda.engine.loop import Loop, describe_record
from tsda.engine.stream import Stream
from tsda.errors import InputError
from tsda.media.clip import Kind
from tsda.methods import find_method
from tsda.models.card import Card, NetworkCard
from tsda.models.model import Model
from tsda.models.tsn import TSN
from tsda.runtime import Runtime
from tsda.trainers.base import Record, Result, Trainer

LEAST_BATCH = 4  # Clips, for each process.
STORED_COPIES = 4  # Of the weights: the model, the checkpoint and its optimiser's moments.


class PaperTrainer(Trainer):
    config: PaperConfig
    survey_clips = 200

    def __init__(
        self, config: Any, kind: Kind, classes: int, runtime: Runtime, begun: Mapping[str, Any]
    ) -> None:
        config.test.require_weights_of(config.streams)
        if config.batch_size < LEAST_BATCH * ranks.WORLD:
            least = LEAST_BATCH * ranks.WORLD
            raise InputError(f"{ranks.WORLD} processes need a batch_size of {least} or more")
        on_gpu = runtime.device.type == "cuda"
        if begun:  # A resumed run keeps its length, on whatever device.
            on_gpu = begun.get("epoch_size") == config.gpu_epoch_size
        if config.gpu_epoch_size and on_gpu:
            config = config.model_copy(update={"epoch_size": config.gpu_epoch_size})
        self.config, self.runtime, self.title = config, runtime, config.method["type"]
        self.modalities = set(config.streams)
        brief = {"snippets": config.inputs.snippets, "crops": 1}
        self.survey_protocol = config.test.model_copy(update=brief)
        # Flow trains first, on RGB's selection.
        self.streams = [Stream(name, config, classes, runtime) for name in sorted(config.streams)]
        if self.streams[0].method.teacher in ("other", "average") and len(self.streams) != 2:
            why = ": images have no flow, so use SPCAN" if kind == "image" else ""
            raise InputError(f"{self.title} needs two streams, RGB and flow{why}")
        self._untrained = copy.deepcopy(self._networks())

    @staticmethod
    def uses_target(config: Any) -> bool:
        return find_method(config.method)[0].uses_target

    def settings(self) -> dict[str, Any]:
        return {"method": self.config.method | find_method(self.config.method)[1].model_dump()}

    def disk_bytes(self) -> int:
        tensors = (t for stream in self.streams for t in stream.method.state_dict().values())
        return STORED_COPIES * sum(tensor.nbytes for tensor in tensors)

    def epochs(self, data: TrainingData) -> Iterator[list[Record]]:
        loop, done = Loop(self.streams, data, self.config), self.streams[0].epoch
        log.info(f"{self.title}: {loop.epochs} epochs, {loop.course.stage1_epochs} in stage 1")
        if done:
            log.info(f"Resuming after epoch {done}")
        with progress_bar("Training", loop.epochs, done) as advance:
            for epoch in range(done + 1, loop.epochs + 1):
                start, records = time.monotonic(), []
                for record in loop.run_epoch(epoch, advance):
                    records.append(record)
                    log.info(describe_record(record, loop.epochs))
                yield records
                seconds = time.monotonic() - start
                left = timedelta(seconds=round(seconds * (loop.epochs - epoch)))
                log.info(f"epoch {epoch}/{loop.epochs} took {seconds:.0f} s, about {left} left")

    def state(self) -> dict[str, Any]:
        states: dict[str, Any] = {stream.modality: stream.state_dict() for stream in self.streams}
        for modality, state in states.items():
            if not all(tensor.isfinite().all() for tensor in state["method"].values()):
                raise InputError(f"the {modality} stream has diverged; try a lower optimizer.lr")
        return states

    def restore(self, state: Mapping[str, Any]) -> None:
        for stream in self.streams:
            stream.load_state_dict(state[stream.modality])

    def result(self, data: TrainingData) -> Result:
        networks: dict[Any, TSN] = self._networks()
        members = {
            modality: NetworkCard(
                modality=modality,
                backbone=self.config.model.backbone,
                length=network.length,
                bottleneck=network.has_bottleneck,
                normalisation=network.normalisation,
                inputs=self.config.inputs,
            )
            for modality, network in networks.items()
        }
        card = Card(members=members, test=self.config.test, **data.facts(self.modalities))
        return Result(Model(card, networks), Model(card, self._untrained), {}, [])

    def _networks(self) -> dict[Any, TSN]:
        return {stream.modality: stream.network for stream in reversed(self.streams)}
