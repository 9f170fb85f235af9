"""The two small networks of the digit tasks (Saito et al., 2018), without their last layer."""

from torch import Tensor, nn


class DigitNetwork(nn.ModuleList):
    """Four stages, each of which ends in a tap."""

    def forward(self, x: Tensor) -> list[Tensor]:
        taps = []
        for stage in self:
            x = stage(x)
            taps.append(x.mean((2, 3)) if x.ndim == 4 else x)
        return taps


class _Grey(nn.Module):
    """The mean of three colours. A stack of flow fields passes as it is."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(1, keepdim=True) if x.shape[1] == 3 else x


def _conv(inputs: int, outputs: int, padding: int, *pool: nn.MaxPool2d) -> list[nn.Module]:
    """ReLU gives the same after a max pool as before it, and has a quarter of the work."""
    convolution = nn.Conv2d(inputs, outputs, 5, padding=padding)
    return [convolution, nn.BatchNorm2d(outputs), *pool, nn.ReLU()]


def _linear(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()]


def usps() -> DigitNetwork:
    """For MNIST and USPS, grey at 28 px."""
    return DigitNetwork(
        [
            nn.Sequential(_Grey(), *_conv(1, 32, 0, nn.MaxPool2d(2))),
            nn.Sequential(*_conv(32, 48, 0, nn.MaxPool2d(2))),
            nn.Sequential(nn.Flatten(), nn.Dropout(), *_linear(768, 100)),
            nn.Sequential(nn.Dropout(), *_linear(100, 100), nn.Dropout()),
        ]
    )


def svhn() -> DigitNetwork:
    """For SVHN and MNIST, in colour at 32 px."""
    return DigitNetwork(
        [
            nn.Sequential(*_conv(3, 64, 2, nn.MaxPool2d(3, 2, 1))),
            nn.Sequential(*_conv(64, 64, 2, nn.MaxPool2d(3, 2, 1)), *_conv(64, 128, 2)),
            nn.Sequential(nn.Flatten(), *_linear(8192, 3072)),
            nn.Sequential(nn.Dropout(), *_linear(3072, 2048)),
        ]
    )


DIGIT_NETWORKS = {"digits_usps": usps, "digits_svhn": svhn}
