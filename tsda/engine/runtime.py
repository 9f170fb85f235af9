"""Choose the device, the precision and the number of loader processes."""

from dataclasses import dataclass

import torch

from tsda import ranks
from tsda.allocator import keep_freed_memory
from tsda.datasets.loader import Loader
from tsda.errors import InputError


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    bf16: bool
    loader: Loader

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def __str__(self) -> str:
        processes = f", {ranks.WORLD} processes" * (ranks.WORLD > 1)
        return f"{self.device} in {'bf16' if self.bf16 else 'fp32'}{processes}"


def choose_runtime(name: str, precision: str, workers: int | None) -> Runtime:
    """By the config's `device`, `precision` and `workers`."""
    device, cores = _choose_device(name), ranks.usable_cores()
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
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
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if gpus and name in ("auto", "cuda"):
        name = f"cuda:{ranks.LOCAL_RANK}"
    if name not in ["auto", "cpu", *gpus]:
        raise InputError(f"device: this machine has {', '.join(['cpu', *gpus])}, not {name!r}")
    return torch.device("cpu" if name == "auto" else name)
