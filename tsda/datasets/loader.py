"""Read ahead in processes that last for the whole run, or in place."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from tsda.errors import InputError

Request = TypeVar("Request")


class Loader:
    def __init__(self, workers: int, pinned: bool) -> None:
        self._jobs: list[Callable[[], Tensor]] = []
        if workers:
            cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork.
        self._loader = DataLoader(
            _Jobs(),
            batch_size=None,
            sampler=self._jobs,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=pinned,
            generator=torch.Generator(),  # Or it would draw on the one that dropout uses.
        )

    def map(
        self, read: Callable[[Request], Tensor], requests: Sequence[Request]
    ) -> Iterator[Tensor]:
        """`read(request)` for each request, in order. Finish one map before starting the next."""
        self._jobs[:] = [partial(read, request) for request in requests]
        try:
            for item in self._loader:
                if isinstance(item, Exception):
                    raise item
                yield item
        except RuntimeError as error:
            if "DataLoader worker (pid" not in str(error):
                raise
            raise InputError(f"a loader process died; try fewer workers ({error})") from None


class _Jobs(Dataset[Any]):
    """Its keys are the jobs themselves, so the processes need no knowledge of the data."""

    def __getitem__(self, job: Callable[[], Tensor]) -> Tensor | Exception:
        try:
            return job()
        except (InputError, OSError) as error:  # Raised here, it would bring a traceback along.
            return error
