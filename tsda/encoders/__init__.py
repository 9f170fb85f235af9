"""Fixed networks that turn clips into features, one to a file. Importing one registers it."""

from tsda.encoders.base import ENCODERS, Encoder, build_encoder
from tsda.encoders.image import ImageModel
from tsda.encoders.motion import MotionPatches
from tsda.encoders.siglip import SigLip
from tsda.encoders.xclip import XClip

__all__ = ["ENCODERS", "Encoder", "ImageModel", "MotionPatches", "SigLip", "XClip", "build_encoder"]
