"""Fetch BN-Inception's ImageNet weights, and load either published lineage of them."""

import hashlib
import io
import urllib.request
import zipfile
from http.client import HTTPException
from pathlib import Path

from tsda.console import log
from tsda.errors import InputError
from tsda.files import cache_folder, digest, write_bytes
from tsda.models.bninception import BLOCKS, BNInception
from tsda.models.normalisation import CAFFE, IMAGENET, Normalisation
from tsda.weights import fill, load_tensors

FILE_NAME = "bninception-0774-d79ba5f5.pth"
URL = f"https://github.com/osmr/imgclsmob/releases/download/v0.0.405/{FILE_NAME}.zip"
SHA1 = "d79ba5f573ba2da5fea5e4c9a7f67ddd526e234b"  # Of the unpacked file.

# Each convolution with its BN: our name, then pytorchcv's and Caffe's.
_STEM = [
    ("stem.0", "features.init_block.conv1", "conv1_7x7_s2"),
    ("stem.2", "features.init_block.conv2.conv1", "conv2_3x3_reduce"),
    ("stem.3", "features.init_block.conv2.conv2", "conv2_3x3"),
]
_BRANCHES = [  # pytorchcv's branch number counts the branches that the block has.
    ("a.0", 1, "", "1x1"),
    ("b.0", 2, ".conv1", "3x3_reduce"),
    ("b.1", 2, ".conv2", "3x3"),
    ("c.0", 3, ".conv1", "double_3x3_reduce"),
    ("c.1", 3, ".conv2", "double_3x3_1"),
    ("c.2", 3, ".conv3", "double_3x3_2"),
    ("d.1", 4, ".conv", "pool_proj"),
]


def default_weights() -> Path:
    """The checked file in the cache, downloaded if need be."""
    path = cache_folder() / "weights" / FILE_NAME
    advice = (
        f"Fetch {URL}, unzip it and put the file at {path}; "
        "or give the config's model.pretrained a weights file"
    )
    if not path.exists():
        log.info(f"Downloading {URL}")
        try:
            with urllib.request.urlopen(URL, timeout=30) as response:
                weights = zipfile.ZipFile(io.BytesIO(response.read())).read(FILE_NAME)
        except (OSError, HTTPException, zipfile.BadZipFile, KeyError) as error:
            raise InputError(
                f"cannot download BN-Inception's weights ({error}). {advice}"
            ) from None
        if hashlib.sha1(weights).hexdigest() != SHA1:
            raise InputError(f"the downloaded weights have the wrong checksum. {advice}")
        write_bytes(path, weights)
    elif digest(path, "sha1") != SHA1:
        raise InputError(f"{path} has the wrong checksum. {advice}")
    return path


def load_weights(network: BNInception, path: Path) -> Normalisation:
    """Fill every tensor of `network`, and return the input that the file's lineage expects."""
    stored = load_tensors(path)
    caffe = "conv1_7x7_s2.weight" in stored
    prefixes = {}
    for ours, pytorchcv, caffe_name in _unit_names():
        prefixes[f"{ours}.conv"] = caffe_name if caffe else f"{pytorchcv}.conv"
        prefixes[f"{ours}.bn"] = f"{caffe_name}_bn" if caffe else f"{pytorchcv}.bn"
    fill(network, stored, path, prefixes)
    return CAFFE if caffe else IMAGENET


def _unit_names() -> list[tuple[str, str, str]]:
    names, stage, unit = list(_STEM), 1, 0
    for block, widths in BLOCKS.items():
        halves = not widths.a
        stage, unit = (stage + 1, 1) if halves else (stage, unit + 1)
        names += [
            (
                f"blocks.{block}.{ours}",
                f"features.stage{stage}.unit{unit}.branches.branch{branch - halves}{suffix}",
                f"inception_{block}_{caffe}",
            )
            for ours, branch, suffix, caffe in (_BRANCHES[1:-1] if halves else _BRANCHES)
        ]
    return names
