"""Work together with the other processes of a `torchrun`. Alone, none of this imports torch."""

import atexit
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from tsda.console import log

if TYPE_CHECKING:
    from torch import Tensor

Item = TypeVar("Item")
Result = TypeVar("Result")

_LAUNCHED = "TORCHELASTIC_RUN_ID" in os.environ  # Other programs also set RANK.
RANK, WORLD, LOCAL_RANK, LOCAL_WORLD = (
    int(os.environ[name]) if _LAUNCHED else alone
    for name, alone in {"RANK": 0, "WORLD_SIZE": 1, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}.items()
)
LEADS = RANK == 0  # Only this process writes files and speaks.


def usable_cores() -> int:
    """This process's share of them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max((cores or 1) // LOCAL_WORLD, 1)


def join(device_type: str) -> None:
    from torch import distributed

    if WORLD > 1 and not distributed.is_initialized():
        backend = "cpu:gloo,cuda:nccl" if device_type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=timedelta(days=7))  # Some may extract.
        if device_type == "cpu":  # After a fault, NCCL would wait here for the other processes.
            atexit.register(distributed.destroy_process_group)
        log.setLevel(log.level if LEADS else logging.ERROR)


def gather(value: Result) -> list[Result]:
    """Every process's value, in the order of their ranks. It returns once all have called it."""
    values = [value] * WORLD
    if WORLD > 1:
        from torch import distributed

        distributed.all_gather_object(values, value)
    return values


def from_leader(value: Any) -> Any:
    """The first process's value. What the others give is ignored."""
    values = [value]
    if WORLD > 1:
        from torch import distributed

        distributed.broadcast_object_list(values)
    return values[0]


def add_up(tensor: "Tensor") -> "Tensor":
    """The sum over all processes, in place."""
    if WORLD > 1:
        from torch import distributed

        distributed.all_reduce(tensor)
    return tensor


def sharded(work: Callable[[Sequence[Item]], Any], items: Sequence[Item]) -> list[Any]:
    """A result per item, in order, on every process. Each item is worked on by exactly one."""
    mine = items[RANK::WORLD]
    parts: list[Any] = gather(work(mine) if mine else [])
    return [parts[i % WORLD][i // WORLD] for i in range(len(items))]


def sharded_rows(
    work: Callable[[Sequence[Item]], "Mapping[Any, Tensor]"], items: Sequence[Item]
) -> "dict[Any, Tensor]":
    """The same, for work that gives tensors with a row per item."""
    import torch

    mine = items[RANK::WORLD]
    parts: list[Any] = gather(work(mine) if mine else {})
    order = torch.tensor([i for rank in range(WORLD) for i in range(rank, len(items), WORLD)])
    return {key: torch.cat([own[key] for own in parts if own])[order.argsort()] for key in parts[0]}
