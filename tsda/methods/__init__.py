"""The adaptation methods, one to a file. Importing one registers it."""

from tsda.methods.base import METHODS, Method, find_method
from tsda.methods.can import CAN
from tsda.methods.dann import DANN
from tsda.methods.source_only import SourceOnly
from tsda.methods.spcan import SPCAN
from tsda.methods.ts_spcan import TSSPCAN

__all__ = ["CAN", "DANN", "METHODS", "SPCAN", "TSSPCAN", "Method", "SourceOnly", "find_method"]
