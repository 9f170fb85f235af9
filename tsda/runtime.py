"""Choose the device, the precision and the number of loader processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from tsda import ranks
from tsda.allocator import keep_freed_memory
from tsda.console import log
from tsda.datasets.loader import Loader
from tsda.errors import InputError
from tsda.memory import memory_advice


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    bf16: bool
    loader: Loader

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """Around every pass of a network."""
        with memory_advice(), torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            yield

    def __str__(self) -> str:
        processes = f", {ranks.WORLD} processes" if ranks.WORLD > 1 else ""
        return f"{self.device} in {'bf16' if self.bf16 else 'fp32'}{processes}"


def choose_runtime(name: str, precision: str, workers: int | None) -> Runtime:
    """By the config's `device`, `precision` and `workers`."""
    device, cores = _choose_device(name), ranks.usable_cores()
    if device.type == "cuda":
        torch.cuda.set_device(device)
        native_bf16 = torch.cuda.get_device_capability(device)[0] >= 8
        spare_cores = min(cores - 1, 16)
    else:  # Emulated bf16 is slower than fp32.
        keep_freed_memory()
        features = torch.cpu.get_capabilities()
        native_bf16 = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
        spare_cores = cores // 8  # The network needs the cores more than the loader does.
    ranks.join(device.type)
    loader = Loader(spare_cores if workers is None else workers, pinned=device.type == "cuda")
    return Runtime(device, native_bf16 if precision == "auto" else precision == "bf16", loader)


def _choose_device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device("cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name == "auto" and not gpus:
        return torch.device("cpu")
    if not gpus or name not in ["auto", "cuda", *gpus]:
        raise InputError(f"device: this machine has {', '.join(['cpu', *gpus])}, not {name!r}")
    faults = {}
    for gpu in _candidates(name, gpus):
        faults[gpu] = _fault(gpu)
        if not faults[gpu]:
            return torch.device(gpu)
    why = "; ".join(f"{gpu} ({fault})" for gpu, fault in faults.items())
    problem = (
        f"torch {torch.__version__} cannot use {why}. Update NVIDIA's driver, or install a build "
        "of torch for this driver and card: https://pytorch.org/get-started/locally/"
    )
    # Processes must all use one kind of device, and they share only a fault of the driver.
    if name != "auto" or (ranks.WORLD > 1 and torch.cuda.is_available()):
        raise InputError(f"device: {problem}\nOr choose the device cpu.")
    log.warning(f"Warning: running on the CPU, since {problem}")
    return torch.device("cpu")


def _candidates(name: str, gpus: list[str]) -> list[str]:
    """The GPUs that this process may take. Under torchrun, `cuda:N` is the first process's."""
    if name in gpus:
        gpus = gpus[gpus.index(name) :]
    elif ranks.LOCAL_WORLD == 1:
        return gpus
    if len(gpus) < ranks.LOCAL_WORLD and torch.cuda.is_available():
        raise InputError(
            f"device: {ranks.LOCAL_WORLD} processes need a GPU each, but {name!r} leaves only "
            f"{', '.join(gpus)}. Lower torchrun's --nproc-per-node, or choose the device cpu"
        )
    return [gpus[ranks.LOCAL_RANK % len(gpus)]]


def _fault(gpu: str) -> str:
    """Torch also counts cards that its build or the driver cannot run. Only a trial tells."""
    try:
        with memory_advice():
            torch.ones(1, device=gpu).item()
    except (AssertionError, RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return ""
