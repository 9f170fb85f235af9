"""All that a run works with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tsda.config import Config, RunConfig
from tsda.datasets.clips import TrainingData
from tsda.engine.frozen import Frozen
from tsda.engine.loop import Loop
from tsda.engine.runtime import Runtime
from tsda.engine.stream import Stream
from tsda.media.clip import Clip, Modality
from tsda.models.encoder import Encoder


@dataclass
class Job:
    config: RunConfig
    data: TrainingData
    runtime: Runtime
    streams: Sequence[Stream]  # In training order. The `quick` recipe has none.
    encoders: dict[Modality, Encoder]  # Only our own recipes have any.
    surveyed: list[Clip]  # The target, even where the method does not train on it.

    @cached_property
    def frozen(self) -> Frozen | None:
        return (
            Frozen(self.encoders, self.data, self.config, self.runtime) if self.encoders else None
        )

    @cached_property
    def loop(self) -> Loop | None:
        """None too where the guard has found no pseudo-labels fit to learn from."""
        if not isinstance(self.config, Config) or (self.frozen and not self.frozen.choice.trusted):
            return None
        return Loop(self.streams, self.data, self.config, self.frozen)
