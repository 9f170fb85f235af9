"""DAN (Long et al., 2015): match the two domains' bottleneck features by their MMD."""

from torch import Tensor

from tsda.methods.base import METHODS
from tsda.methods.regulariser import Regulariser
from tsda.methods.schedule import Progress
from tsda.models.tsn import Output

WIDTHS = (1 / 8, 1 / 4, 1 / 2, 1, 2)


@METHODS.register_module()
class DAN(Regulariser):
    def penalty(self, output: Output, progress: Progress) -> Tensor:
        return mmd(feature_kernel(output.features))


def squared_distances(rows: Tensor) -> Tensor:
    return (rows[:, None] - rows[None]).square().sum(2)


def feature_kernel(features: Tensor) -> Tensor:
    """Five Gaussians on every pair of rows, their widths set by the mean squared distance."""
    distances = squared_distances(features)
    mean = distances.detach().mean().clamp(min=1e-12)
    return (-distances[..., None] / (2 * mean * mean.new_tensor(WIDTHS))).exp().sum(2)


def mmd(kernel: Tensor) -> Tensor:
    """The squared discrepancy between the first half of the rows and the second."""
    h = len(kernel) // 2
    return kernel[:h, :h].mean() + kernel[h:, h:].mean() - 2 * kernel[:h, h:].mean()
