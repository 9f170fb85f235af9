"""Build and time a training loop, for the speed benchmarks."""

import time
from typing import cast

from tsda.apis.options import configured
from tsda.apis.training import prepare
from tsda.config import PaperConfig
from tsda.engine.loop import Loop
from tsda.media.clip import Kind
from tsda.trainers.paper import PaperTrainer


def shipped_config(name: str, **options: object) -> PaperConfig:
    return cast(PaperConfig, configured(name, options).resolve("video"))


def prepared(config: PaperConfig, kind: Kind = "video") -> tuple[PaperTrainer, Loop]:
    trainer, data = prepare(config, kind)
    assert isinstance(trainer, PaperTrainer)
    return trainer, Loop(trainer.streams, data, config)


def epoch_seconds(loop: Loop, epoch: int) -> float:
    start = time.perf_counter()
    list(loop.run_epoch(epoch, lambda done: None))
    return time.perf_counter() - start
