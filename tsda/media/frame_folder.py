"""A clip that is a folder of numbered RGB images, without flow."""

import os
from collections.abc import Iterable
from pathlib import Path
from string import digits

from tsda.media.image import is_image

STRAY_AMONG = 5  # An image without a number is passed over among so many that have one.


def numbered_frames(names: Iterable[str]) -> list[str]:
    """The images among `names` in numeric order, or [] unless they differ only in one number.

    Hidden files and those that are not images are passed over. The numbers may have gaps.
    """
    images = [name for name in names if not name.startswith(".") and is_image(Path(name))]
    with_number = [name for name in images if any(map(str.isdecimal, Path(name).stem))]
    if len(with_number) > STRAY_AMONG * (len(images) - len(with_number)):  # Such as thumb.jpg.
        images = with_number
    if len(images) == 1:
        return images if Path(images[0]).stem.endswith(tuple(digits)) else []
    prefix, suffix = _before_number(images), _before_number([n[::-1] for n in images])[::-1]
    numbered = {}
    for name in images:
        number = name.removeprefix(prefix).removesuffix(suffix)
        if not number.isdecimal() or int(number) in numbered:
            return []
        numbered[int(number)] = name
    return [numbered[number] for number in sorted(numbered)]


def _before_number(names: list[str]) -> str:
    return os.path.commonprefix(names).rstrip(digits)  # noqa: RUF071 (these are not paths)
