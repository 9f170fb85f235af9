"""Build and time a training loop, for the speed benchmarks."""

import time
from pathlib import Path

from tsda.config import Config
from tsda.config_file import load_config
from tsda.engine.loop import Loop

CONFIGS = Path(__file__).resolve().parents[1] / "configs"


def shipped_config(name: str, **options: object) -> Config:
    return load_config(CONFIGS / f"{name}.py", options)


def epoch_seconds(loop: Loop, epoch: int) -> float:
    start = time.perf_counter()
    list(loop.run_epoch(epoch, lambda done: None))
    return time.perf_counter() - start
