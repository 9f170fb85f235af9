"""What a run asks of a trainer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tsda.config import RunConfig, TestingConfig
from tsda.datasets.clips import TrainingData
from tsda.media.clip import Kind, Modality
from tsda.models.model import Model
from tsda.recipes.guard import Grounds
from tsda.runtime import Runtime

Record = dict[str, Any]  # Of one stream's epoch.


class Result(NamedTuple):
    model: Model
    before: Model  # As it was before it met the target.
    candidates: dict[str, Model]  # To compare it with, if any.
    grounds: list[Grounds]  # A recipe's, for each site.


class Trainer(ABC):
    """Building one loads the weights, so that a fault in them shows before any extraction."""

    title: str  # Of its method, for the report.
    config: RunConfig  # With all that was left to the trainer filled in.
    runtime: Runtime
    modalities: set[Modality]
    candidates: tuple[str, ...] = ()
    # What the verdict can afford: so many target clips, under this protocol.
    survey_clips: int
    survey_protocol: TestingConfig

    @abstractmethod
    def __init__(
        self, config: Any, kind: Kind, classes: int, runtime: Runtime, begun: Mapping[str, Any]
    ) -> None:
        """`begun` is the saved config of the run that it continues, or empty."""

    @staticmethod
    def uses_target(config: Any) -> bool:
        return True

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Those of its own that a resumed run must share."""

    @abstractmethod
    def disk_bytes(self) -> int:
        """About what the run's folder will take."""

    def epochs(self, data: TrainingData) -> Iterator[list[Record]]:
        """Train those that are left, if it has any. After each, `state` can be saved."""
        return iter(())

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: Mapping[str, Any]) -> None:  # noqa: B027
        """From what `state` gave."""

    @abstractmethod
    def result(self, data: TrainingData) -> Result: ...
