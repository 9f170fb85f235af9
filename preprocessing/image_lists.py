"""What the image benchmarks' scripts share. Each writes a list per domain, and `classes.txt`."""

import argparse
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tsda.cli import exit_code
from tsda.console import log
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
    if not (found := nearest(download, names)):
        raise InputError(f"{download}: holds no {names[0]}")
    return found


def nearest(download: Path, names: Sequence[str]) -> Path | None:
    """The least deep file or folder with one of these names: archives unpack to various depths."""
    for depth in range(4):
        for name in names:
            if found := sorted(download.glob("*/" * depth + name)):
                return found[0]
    return None


def present(download: Path, signs: Mapping[str, Sequence[str]]) -> list[str]:
    """The sets of which the download holds any of these files or folders. A task needs only two."""
    held = [name for name, own in signs.items() if nearest(download, own)]
    absent = ", ".join(f"{name} ({signs[name][0]})" for name in signs if name not in held)
    if not held:
        raise InputError(f"{download}: holds no {absent}")
    if absent:
        log.warning(f"{download} lacks {absent}; preparing only {', '.join(held)}")
    return held


def folder_domains(download: Path, folders: Mapping[str, Sequence[str]]) -> dict[str, Domain]:
    """Each domain comes with the names that its folder may have."""
    held = present(download, folders)
    return {name: class_folders(find(download, *folders[name])) for name in held}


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
