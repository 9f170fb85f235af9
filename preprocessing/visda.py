"""List VisDA-2017, whose downloads hold train/CLASS/ (synthetic) and validation/CLASS/ (real)."""

from pathlib import Path

from image_lists import Domain, folder_domains, run


def read(download: Path, out: Path) -> dict[str, Domain]:
    return folder_domains(download, {"synthetic": ["train"], "real": ["validation"]})


if __name__ == "__main__":
    run(__doc__, "visda", read)
