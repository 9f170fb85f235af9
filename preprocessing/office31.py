"""List Office-31, whose download holds {amazon,dslr,webcam}/images/CLASS/."""

from pathlib import Path

from image_lists import Domain, folder_domains, run


def read(download: Path, out: Path) -> dict[str, Domain]:
    return folder_domains(download, {name: [name] for name in ("amazon", "dslr", "webcam")})


if __name__ == "__main__":
    run(__doc__, "office31", read)
