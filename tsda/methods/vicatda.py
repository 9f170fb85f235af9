"""ViCatDA (Tang and Jia, 2021): CatDA with VicDA's terms, which judge a mix of the two domains."""

from torch import Tensor
from torch.distributions import Beta

from tsda.methods.base import METHODS
from tsda.methods.catda import CatDA, Rows

SHARE = Beta(0.2, 0.2)


@METHODS.register_module()
class ViCatDA(CatDA):
    def _rows(self, source: Tensor, target: Tensor) -> tuple[Rows, tuple[float, float]]:
        unmixed, _ = super()._rows(source, target)
        a = SHARE.sample().item()
        with self._not_target():  # Normalising is linear, so mixing may come before it.
            v = self._features(a * source + (1 - a) * target)
        return unmixed._replace(as_source=v, as_target=v), (a, 1 - a)
