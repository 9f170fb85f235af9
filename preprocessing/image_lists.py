"""What the image benchmarks' scripts share. Each writes a list per domain, and `classes.txt`."""

import argparse
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from tsda.cli import exit_code
from tsda.datasets.labels import CLASSES_NAME, sorted_names
from tsda.datasets.listing import list_entries
from tsda.errors import InputError, listed
from tsda.files import write_text

Domain = list[tuple[Path, str]]  # Each image with the name of its class.


def run(about: str | None, name: str, read: Callable[[Path, Path], Mapping[str, Domain]]) -> None:
    """`read` gets the download and the output folder, and gives each list's images."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("download", type=Path, help="the folder that it was unpacked into")
    parser.add_argument("--out", type=Path, default=Path("data", name), help="default: %(default)s")
    args = parser.parse_args()
    sys.exit(exit_code(lambda: write_lists(read(args.download, args.out), args.out)))


def find(download: Path, *names: str) -> Path:
    """The least deep file or folder with one of these names: archives unpack to various depths."""
    for depth in range(4):
        for name in names:
            if found := sorted(download.glob("*/" * depth + name)):
                return found[0]
    raise InputError(f"{download}: holds no {names[0]}")


def class_folders(folder: Path) -> Domain:
    return [(entry.path, entry.path.parent.name) for entry in list_entries(folder, "image")]


def write_lists(domains: Mapping[str, Domain], out: Path) -> None:
    names = {name for images in domains.values() for _, name in images}
    classes = sorted_names(names)
    for domain, images in domains.items():
        if absent := names - {name for _, name in images}:
            raise InputError(f"{domain} has no images of these classes:{listed(sorted(absent))}")
    out.mkdir(parents=True, exist_ok=True)
    write_text(out / CLASSES_NAME, "".join(f"{name}\n" for name in classes))
    start = out.resolve()
    for domain, images in domains.items():
        lines = (f"{os.path.relpath(p.resolve(), start)} {classes.index(c)}\n" for p, c in images)
        write_text(out / f"{domain}.txt", "".join(lines))
        print(f"{out / domain}.txt: {len(images):,} images of {len(classes)} classes")
