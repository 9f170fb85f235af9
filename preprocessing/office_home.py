"""List Office-Home, whose download holds {Art,Clipart,Product,Real World}/CLASS/."""

from pathlib import Path

from image_lists import Domain, folder_domains, run

FOLDERS = {
    "art": ["Art"],
    "clipart": ["Clipart"],
    "product": ["Product"],
    "real_world": ["Real World", "Real_World", "RealWorld"],
}


def read(download: Path, out: Path) -> dict[str, Domain]:
    return folder_domains(download, FOLDERS)


if __name__ == "__main__":
    run(__doc__, "office_home", read)
