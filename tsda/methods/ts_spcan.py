"""TS-SPCAN (Zhang et al., 2019): two SPCAN streams, each trained on the other's selection."""

from typing import Literal

from tsda.methods.base import METHODS
from tsda.methods.spcan import SPCAN
from tsda.models.tsn import TSN


@METHODS.register_module()
class TSSPCAN(SPCAN):
    class Options(SPCAN.Options):
        teacher: Literal["other", "average"] = "other"  # The paper's way, or its authors' code's.

    def __init__(self, network: TSN, options: Options) -> None:
        super().__init__(network, options)
        self.teacher = options.teacher
