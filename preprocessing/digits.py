"""Unpack MNIST (four IDX files), USPS (zip.train.gz and zip.test.gz) and SVHN (two .mat)."""

import bz2
import gzip
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from image_lists import Domain, find, nearest, present, run

from tsda.console import log
from tsda.errors import InputError

FILES = {
    "mnist": ["*-idx3-ubyte*", "*-idx1-ubyte*"],
    "usps": ["zip.train.gz", "zip.train", "zip.test*", "usps.bz2", "usps.t.bz2", "usps.t"],
    "svhn": ["train_32x32.mat", "test_32x32.mat"],
}
SUBSETS = {"mnist": 2000, "usps": 1800}
LEAST_WHITE = 0.01  # Share of USPS's pixels: 0.11 in the originals, 0.0005 after LIBSVM's blur.

Digits = tuple[np.ndarray, np.ndarray]  # Grey or BGR images, and the digit in each.


def content(download: Path, name: str, suffix: str) -> bytes:
    """Of a file as it is published, or as a browser has unpacked it."""
    file = find(download, name + suffix, name)
    unpack: Callable[[bytes], bytes] = gzip.decompress if suffix == ".gz" else bz2.decompress
    return unpack(file.read_bytes()) if file.suffix == suffix else file.read_bytes()


def mnist(download: Path, part: str) -> Digits:
    prefix = "train" if part == "train" else "t10k"
    images = content(download, f"{prefix}-images-idx3-ubyte", ".gz")
    labels = np.frombuffer(content(download, f"{prefix}-labels-idx1-ubyte", ".gz"), np.uint8)[8:]
    return np.frombuffer(images, np.uint8)[16:].reshape(len(labels), 28, 28), labels


def usps(download: Path, part: str) -> Digits:
    """From the files of Hastie et al., or else from LIBSVM's. Pixels run from -1 to 1 in both."""
    if nearest(download, [f"zip.{part}.gz", f"zip.{part}"]):
        rows = np.loadtxt(content(download, f"zip.{part}", ".gz").splitlines(), ndmin=2)
        pixels, labels = rows[:, 1:], rows[:, 0].astype(int)
    else:
        pixels, labels = libsvm(content(download, "usps" if part == "train" else "usps.t", ".bz2"))
    images = np.rint((pixels + 1) * 127.5).astype(np.uint8).reshape(len(labels), 16, 16)
    if (images == 255).mean() < LEAST_WHITE:
        log.warning(
            f"Warning: USPS's {part} images are blurred, as LIBSVM's are, so results will not "
            f"compare with published ones. Use zip.{part}.gz."
        )
    return images, labels


def libsvm(text: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Pixels and digits. A line is the digit plus one, then INDEX:VALUE for the pixels."""
    lines = text.splitlines()
    pixels, labels = np.zeros((len(lines), 256)), np.zeros(len(lines), int)
    for row, (label, *pairs) in enumerate(map(bytes.split, lines)):
        labels[row] = int(label) - 1
        for index, value in (pair.split(b":") for pair in pairs):
            pixels[row, int(index) - 1] = float(value)
    return pixels, labels


def svhn(download: Path, part: str) -> Digits:
    """The digit 0 has the label 10."""
    from scipy.io import loadmat  # Only this set needs it.

    arrays = loadmat(find(download, f"{part}_32x32.mat"))
    return arrays["X"].transpose(3, 0, 1, 2)[..., ::-1], arrays["y"][:, 0] % 10


def store(digits: Digits, folder: Path) -> Domain:
    images = []
    for number, (image, digit) in enumerate(zip(*digits, strict=True)):
        path = folder / str(digit) / f"{number:05d}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
        images.append((path, str(digit)))
    return images


def read(download: Path, out: Path) -> dict[str, Domain]:
    lists = {}
    for name in present(download, FILES):
        reader = {"mnist": mnist, "usps": usps, "svhn": svhn}[name]
        for part, suffix in (("train", ""), ("test", "_test")):
            try:
                digits = reader(download, part)
            except (EOFError, IndexError, KeyError, OSError, ValueError) as error:
                raise InputError(f"{download}: {name}'s {part} part is damaged ({error})") from None
            lists[name + suffix] = store(digits, out / "images" / name / part)
        if name in SUBSETS:
            rows = np.random.default_rng(0).permutation(len(lists[name]))[: SUBSETS[name]]
            lists[f"{name}_subset"] = [lists[name][row] for row in sorted(rows)]
            lists[f"{name}_subset_test"] = lists[f"{name}_test"]
    return lists


if __name__ == "__main__":
    run(__doc__, "digits", read)
