"""List VisDA-2017, whose downloads hold train/CLASS/ (synthetic) and validation/CLASS/ (real)."""

from pathlib import Path

from image_lists import Domain, class_folders, find, run


def read(download: Path, out: Path) -> dict[str, Domain]:
    folders = {"synthetic": "train", "real": "validation"}
    return {name: class_folders(find(download, folder)) for name, folder in folders.items()}


if __name__ == "__main__":
    run(__doc__, "visda", read)
