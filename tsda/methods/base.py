"""What the training loop asks of a method."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from mmengine.registry import Registry
from torch import Tensor, nn
from torch.nn import functional

from tsda.config import look_up
from tsda.datasets.batches import Batch, Selection
from tsda.methods.schedule import Course, Progress
from tsda.models.tsn import TSN, Output
from tsda.schema import Schema

METHODS = Registry("method", scope="tsda")

Teacher = Literal["self", "other", "average"]


class Step(NamedTuple):
    losses: dict[str, Tensor]  # The loop descends their sum.
    logits: Tensor  # Of the class batch.
    observed: Tensor | None = None  # Means over the rows, for `after_step`.


class Method(nn.Module):
    """One stream's network with the method's heads. It holds no loop, file or device code."""

    class Options(Schema):
        """The keys of the config's `method`, besides `type`."""

    uses_target: ClassVar[bool] = True
    bottleneck: ClassVar[bool] = True  # Whether its network has one, unless the config says.
    teacher: Teacher | None = None  # Whose scores select this stream's pseudo-labels in stage 2.
    target_epochs = 0  # Stage 3: passes over the stream's own selection, with no source rows.

    def __init__(self, network: TSN, options: Any) -> None:
        super().__init__()
        self.network, self.options = network, options

    def forward(self, batch: Batch, progress: Progress) -> Step:
        raise NotImplementedError

    def after_step(self, observed: Tensor, progress: Progress) -> None:
        """Update whatever the optimiser does not. `observed` is the mean over all processes."""

    def score(self, output: Output) -> dict[str, Tensor]:
        """What `select` needs to know of each target clip."""
        return {"probabilities": output.logits.softmax(1)}

    def select(
        self, scores: Mapping[str, Tensor], accuracies: Sequence[float], course: Course
    ) -> Selection:
        """Choose target clips, given the source accuracy of each finished epoch."""
        raise NotImplementedError

    def report(self) -> dict[str, list[float]]:
        """Values for the log at the end of an epoch."""
        return {}


def class_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Weighted cross-entropy of the class batch, over its row count and not its weights' sum."""
    losses = functional.cross_entropy(logits, batch.labels[batch.class_rows], reduction="none")
    return (losses * batch.class_weights[batch.class_rows]).mean()


def find_method(config: Mapping[str, Any]) -> tuple[type[Method], Schema]:
    """The class that a config's `method` names, and its checked options."""
    return look_up(METHODS.module_dict, config, "method")
