"""The adaptation methods, one to a file. Importing one registers it."""

from tsda.methods.adabn import AdaBN
from tsda.methods.base import METHODS, Method, find_method
from tsda.methods.can import CAN
from tsda.methods.catda import CatDA
from tsda.methods.dan import DAN
from tsda.methods.dann import DANN
from tsda.methods.ican import ICAN
from tsda.methods.jan import JAN
from tsda.methods.mcc import MCC
from tsda.methods.source_only import SourceOnly
from tsda.methods.spcan import SPCAN
from tsda.methods.tdsr import TDSR
from tsda.methods.ts_spcan import TSSPCAN
from tsda.methods.vicatda import ViCatDA

__all__ = [
    "CAN",
    "DAN",
    "DANN",
    "ICAN",
    "JAN",
    "MCC",
    "METHODS",
    "SPCAN",
    "TDSR",
    "TSSPCAN",
    "AdaBN",
    "CatDA",
    "Method",
    "SourceOnly",
    "ViCatDA",
    "find_method",
]
