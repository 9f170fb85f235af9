"""Choose the device, the precision and the number of loader processes."""

from dataclasses import dataclass

import torch

from tsda.config import Config
from tsda.errors import InputError
from tsda.flow.extract import usable_cores


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    bf16: bool
    workers: int

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def __str__(self) -> str:
        return f"{self.device} in {'bf16' if self.bf16 else 'fp32'}"


def choose_runtime(config: Config) -> Runtime:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", *(["cuda"] if gpus else []), *gpus]
    name = ("cuda" if gpus else "cpu") if config.device == "auto" else config.device
    if name not in present:
        raise InputError(f"device: this machine has {', '.join(present)}, not {name!r}")
    device = torch.device(name)
    if device.type == "cuda":
        native_bf16 = torch.cuda.get_device_capability(device)[0] >= 8
        workers = min(usable_cores() - 1, 16)
    else:  # Emulated bf16 is slower than fp32.
        features = torch.cpu.get_capabilities()
        native_bf16 = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
        workers = usable_cores() // 8  # The network needs the cores more than the loader does.
    bf16 = native_bf16 if config.precision == "auto" else config.precision == "bf16"
    return Runtime(device, bf16, workers if config.workers is None else config.workers)
