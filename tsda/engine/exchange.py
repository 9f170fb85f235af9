"""Who teaches whom after stage 1."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import torch
from torch import Tensor

from tsda.datasets.batches import Selection
from tsda.engine.stream import Stream
from tsda.methods.schedule import Course


def lessons(
    streams: Sequence[Stream], score: Callable[[Stream], Mapping[str, Tensor]], course: Course
) -> Iterator[tuple[Stream, Selection]]:
    """Each stream in turn with the selection to train it on.

    Train a stream before asking for the next: the second is taught by the updated first.
    """
    kind = streams[0].method.teacher
    if kind == "average":
        scores = [dict(score(stream)) for stream in streams]
        mean = torch.stack([own["probabilities"] for own in scores]).mean(0)
        for stream, own in zip(streams, scores, strict=True):
            yield (
                stream,
                stream.method.select(own | {"probabilities": mean}, stream.accuracies, course),
            )
        return
    for stream, teacher in zip(streams, streams[::-1] if kind == "other" else streams, strict=True):
        yield stream, teacher.method.select(score(teacher), teacher.accuracies, course)
