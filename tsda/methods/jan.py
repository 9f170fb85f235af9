"""JAN (Long et al., 2017): DAN's discrepancy, on features and predictions jointly."""

from torch import Tensor

from tsda.methods.base import METHODS
from tsda.methods.dan import feature_kernel, mmd, squared_distances
from tsda.methods.regulariser import Regulariser
from tsda.methods.schedule import Progress
from tsda.models.tsn import Output

SIGMA = 0.92


@METHODS.register_module()
class JAN(Regulariser):
    def penalty(self, output: Output, progress: Progress) -> Tensor:
        on_predictions = (-squared_distances(output.logits.softmax(1)) / (2 * SIGMA**2)).exp()
        return progress.gamma * mmd(feature_kernel(output.features) * on_predictions)
