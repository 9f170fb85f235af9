"""Read ahead in processes that last for the whole run, or in place."""

import faulthandler
import multiprocessing
import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, get_worker_info

from tsda.console import log
from tsda.datasets.handover import for_main_process
from tsda.errors import InputError
from tsda.memory import memory_advice

Request = TypeVar("Request")

_STDERR = 2


class Loader:
    def __init__(self, workers: int, pinned: bool) -> None:
        self._jobs: list[Callable[[], Tensor]] = []
        if workers and not _has_room_for(workers):
            workers = 0
        if workers:
            cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork.
        self._loader = DataLoader(
            _Jobs(),
            batch_size=None,
            sampler=self._jobs,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=pinned,
            worker_init_fn=_show_crashes,
            generator=torch.Generator(),  # Or it would draw on the one that dropout uses.
        )

    def map(
        self, read: Callable[[Request], Tensor], requests: Sequence[Request]
    ) -> Iterator[Tensor]:
        """`read(request)` for each request, in order. Finish one map before starting the next."""
        self._jobs[:] = [partial(read, request) for request in requests]
        if self._loader.num_workers:
            pickle.dumps(self._jobs[:1])  # Torch would drop a job that it cannot send, and wait.
        with memory_advice():
            for item in self._loader:
                if isinstance(item, Exception):
                    raise item
                yield item


def _has_room_for(workers: int) -> bool:
    """Each process has a queue, and a few more serve them all. Their locks live in /dev/shm."""
    shared_queues = 3
    try:
        queues: list[Any] = [multiprocessing.Queue() for _ in range(workers + shared_queues)]
        for queue in queues:
            queue.close()
    except OSError as error:
        log.warning(
            "Warning: reading without loader processes, which is slower. "
            f"They need a little room in /dev/shm ({error.strerror})"
        )
        return False
    return True


def _show_crashes(worker: int) -> None:
    """A crash in compiled code then prints the Python lines that led to it."""
    faulthandler.disable()  # If it was on, torch has since taken its signals.
    faulthandler.enable(_STDERR)


class _Jobs(Dataset[Any]):
    """Its keys are the jobs themselves, so the processes need no knowledge of the data."""

    def __getitem__(self, job: Callable[[], Tensor]) -> object:
        """Torch raises any other error again in the main process, with this one's traceback."""
        try:
            return for_main_process(job()) if get_worker_info() else job()
        except (InputError, OSError) as error:  # Raised here, it would bring a traceback along.
            return error
