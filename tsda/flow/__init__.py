"""TV-L1 optical flow, and its extraction from videos."""

from tsda.flow.pyramid import PRESETS, tvl1

__all__ = ["PRESETS", "tvl1"]
