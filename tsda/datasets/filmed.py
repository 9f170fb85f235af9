"""Whether numbered images are the successive frames of videos, or collections of photos."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from PIL import ExifTags, Image

from tsda.errors import InputError
from tsda.media.image import read_image

SAMPLE_FOLDERS = 9
SAMPLE_PAIRS = 4  # Of neighbours, in each folder.
SIDE = 24  # Of the thumbnails that are compared.
# Neighbouring frames differ by little of their contrast, or by much less than distant frames do.
OF_CONTRAST = 0.25
OF_DISTANT = 0.6
# If they differ by only so many grey levels, as in a plain scene at a low rate, less will do.
SLIGHT = 12
OF_DISTANT_IF_SLIGHT = 0.8


def look_filmed(series: Mapping[Path, Sequence[str]]) -> bool:
    """Whether most of a sample of these folders do. Each comes with its images, in order."""
    folders = [folder for folder, names in series.items() if len(names) > 1]
    votes = []
    for folder in folders[:: len(folders) // SAMPLE_FOLDERS + 1]:
        try:
            votes.append(_is_filmed([folder / name for name in series[folder]]))
        except InputError:  # A damaged image is named when it is opened, as a frame or a photo.
            continue
    return 2 * sum(votes) > len(votes)


def _is_filmed(files: Sequence[Path]) -> bool:
    starts = np.unique(np.linspace(0, len(files) - 2, SAMPLE_PAIRS).astype(int))
    distant = (starts + len(files) // 2) % len(files)
    shapes, thumbnails = set(), {}
    for index in {*starts, *(starts + 1), *distant}:
        image = read_image(files[index], at_least=4 * SIDE)
        shapes.add(image.shape)
        small = cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        thumbnails[index] = small.mean(2)
    if len(shapes) > 1 or _names_a_camera(files[0]):
        return False

    def change(others: np.ndarray) -> float:
        pairs = zip(starts, others, strict=True)
        return median(float(np.abs(thumbnails[a] - thumbnails[b]).mean()) for a, b in pairs)

    contrast = median(float(np.abs(own - own.mean()).mean()) for own in thumbnails.values())
    near = change(starts + 1)
    of_distant = OF_DISTANT_IF_SLIGHT if near <= SLIGHT else OF_DISTANT
    return near <= max(OF_CONTRAST * contrast, of_distant * change(distant))


def _names_a_camera(file: Path) -> bool:
    """A camera trap's photos are as alike as frames, but they say what took them."""
    try:
        with Image.open(file, formats=["JPEG"]) as image:
            return ExifTags.Base.Make in image.getexif()
    except (OSError, SyntaxError, ValueError):
        return False
