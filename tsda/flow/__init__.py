"""TV-L1 optical flow, and its extraction from videos."""

from tsda.flow.presets import PRESETS
from tsda.flow.pyramid import tvl1

__all__ = ["PRESETS", "tvl1"]
