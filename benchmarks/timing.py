"""Build and time a training loop, for the speed benchmarks."""

import time
from typing import cast

from tsda.apis.options import configured
from tsda.config import Config
from tsda.engine.loop import Loop


def shipped_config(name: str, **options: object) -> Config:
    return cast(Config, configured(name, options).resolve("video"))


def epoch_seconds(loop: Loop, epoch: int) -> float:
    start = time.perf_counter()
    list(loop.run_epoch(epoch, lambda done: None))
    return time.perf_counter() - start
