"""Name the machine that a figure was measured on."""

import torch


def describe_hardware() -> str:
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    features = torch.cpu.get_capabilities()
    return f"{features['cpu_name']} ({torch.backends.cpu.get_cpu_capability()}), no GPU"
