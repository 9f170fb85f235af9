"""An image file as a clip of one frame."""

import struct
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from tsda import limits
from tsda.errors import InputError
from tsda.files import digest
from tsda.media.clip import Modality

ENOUGH_PIXELS = 1024  # On the short side. A larger JPEG decodes several times sooner when reduced.
SMALL_SIDE = 64  # Up to this square's pixels, opening the file costs more than using the image.
HELD_BYTES = 2**30  # For the small images of one set.

# Pillow only recognises these, or would hand them to another program.
_NOT_DECODED = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
_OPENCV_ONLY = {".hdr", ".pam", ".pic", ".sr"}

warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Our own limit applies.


@dataclass(frozen=True)
class Picture:
    path: Path
    identity: str

    def count(self, modality: Modality) -> int:
        return int(modality == "rgb")

    def read(self, modality: Modality, indices: Sequence[int]) -> list[np.ndarray]:
        return [read_image(self.path, ENOUGH_PIXELS)] * len(indices)


@dataclass(frozen=True)
class HeldPicture(Picture):
    """One that is in memory."""

    image: np.ndarray = field(compare=False)

    def read(self, modality: Modality, indices: Sequence[int]) -> list[np.ndarray]:
        return [self.image] * len(indices)


def open_picture(path: Path, among: int = 1) -> Picture:
    """Check that the whole file decodes, which for a large JPEG is cheap at a reduced size.

    A small image stays in memory, if there is room for `among` such images.
    """
    identity = digest(path)
    image = read_image(path, at_least=SMALL_SIDE + 1)  # So one that comes out small is whole.
    sides = image.shape[:2]
    limits.check(max(sides) // min(sides), limits.IMAGE_ASPECT, f"{path}: its aspect")
    if sides[0] * sides[1] <= SMALL_SIDE**2 and image.nbytes * among <= HELD_BYTES:
        return HeldPicture(path, identity, image)
    return Picture(path, identity)


def is_image(path: Path) -> bool:
    """By its suffix; but a GIF is a video if it moves."""
    if path.suffix.lower() == ".gif":
        if not path.is_file():
            return False
        try:
            with Image.open(path, formats=["GIF"]) as image:
                return not getattr(image, "is_animated", False)
        except (OSError, Image.DecompressionBombError):
            return False
    return path.suffix.lower() in _suffixes()


def read_image(path: Path, at_least: int | None = None) -> np.ndarray:
    """Upright RGB bytes, on white where transparent. `at_least` allows a smaller short side."""
    try:
        with Image.open(path, formats=_formats()) as image:
            limits.check(image.width * image.height, limits.IMAGE_PIXELS, "pixels")
            if at_least:
                image.draft(None, (at_least, at_least))
            return _upright(_from_pillow(image), image)
    except (UnidentifiedImageError, ValueError):  # The second is for oversized metadata.
        return _from_opencv(path)
    except Exception as error:  # Pillow's decoders raise many kinds, depending on the damage.
        raise InputError(f"{path}: not a readable image ({error})") from None


def _from_pillow(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to white.
        values = np.asarray(image)
        _require_full_range(values.max(), np.inf if image.mode == "F" else 2**12)
        return _as_bytes(values)
    if ";16" in str(getattr(image, "tile", "")) and image.mode.startswith("RGB"):
        _require_full_range(256 * float(np.asarray(image)[..., :3].max()), 2**12)  # The high bytes.
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def _upright(pixels: np.ndarray, image: Image.Image) -> np.ndarray:
    """By the EXIF orientation. Pillow's own function fails on any faulty tag."""
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except (OSError, SyntaxError, ValueError, struct.error):
        return pixels
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    rows, columns = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(pixels[::rows, ::columns])


def _from_opencv(path: Path) -> np.ndarray:
    data = np.fromfile(path, np.uint8)
    try:
        image = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{path}: {'not a readable image' if data.size else 'empty file'}")
    return _as_bytes(image[..., ::-1])


def _require_full_range(largest: float, too_low: float) -> None:
    """Floats that run to 255, or 12 bits kept in 16, would come out white or black."""
    if 1.5 < largest < too_low:
        raise InputError(
            f"its depth and its largest value, {largest:g}, do not fit: save it in 8 bits"
        )


def _as_bytes(image: np.ndarray) -> np.ndarray:
    """Floats run from 0 to 1, and integers wider than a byte to 65,535."""
    white = 255 if image.dtype == np.uint8 else 1 if image.dtype.kind == "f" else 65535
    scaled = np.clip(np.nan_to_num(image * (255 / white)) + 0.5, 0, 255).astype(np.uint8)
    return np.dstack([scaled] * 3) if scaled.ndim == 2 else scaled


@cache
def _formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name not in _NOT_DECODED]


@cache
def _suffixes() -> set[str]:
    known = Image.registered_extensions().items()
    return {suffix for suffix, name in known if name in _formats()} | _OPENCV_ONLY
