"""List ImageCLEF-DA, whose download holds the flat folders c, i and p, and list/{c,i,p}List.txt."""

from pathlib import Path, PurePosixPath

from image_lists import Domain, find, present, run

from tsda.datasets.lists import read_lines
from tsda.errors import InputError, listed


def read(download: Path, out: Path) -> dict[str, Domain]:
    held = present(download, {name: [name] for name in "cip"})
    return {name: read_domain(download, name) for name in held}


def read_domain(download: Path, name: str) -> Domain:
    """The lists' paths are those of their author's machine, so only the file names count."""
    file, images, faults = find(download, f"{name}List.txt"), [], []
    held = {path.name: path for path in find(download, name).rglob("*")}
    for number, line in read_lines(file):
        path, _, label = line.replace("\t", " ").rpartition(" ")
        image = held.get(PurePosixPath(path.strip()).name)
        if image and label.isdecimal():
            images.append((image, label))
        else:
            faults.append(f"line {number}: {line}")
    if faults:
        raise InputError(f"{file}: expected an image of {name} and its label:{listed(faults)}")
    return images


if __name__ == "__main__":
    run(__doc__, "imageclef", read)
