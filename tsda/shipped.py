"""The configs that come with tsda, by name, and those that runs have saved."""

from difflib import get_close_matches
from pathlib import Path

from tsda.errors import InputError

DEFAULT_CONFIG = "adapt"
SAVED_NAME = "config.py"  # In a run's folder.

_PACKAGE = Path(__file__).resolve().parent
# A wheel has them inside the package, and a checkout beside it.
FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def shipped_configs() -> dict[str, Path]:
    files = sorted(
        FOLDER.rglob("*.py"),
        key=lambda path: (path.stem not in (DEFAULT_CONFIG, "quick"), len(path.parts), path),
    )
    return {path.stem: path for path in files if path.parent.name != "_base_"}


def find_config(given: Path) -> Path:
    """A file, or else a shipped config by its name or its path in a checkout, or a run's folder."""
    if given.is_file():
        return given
    for path in shipped_configs().values():
        if given in (Path(path.stem), Path(path.name), path.relative_to(FOLDER.parent)):
            return path
    if (given / SAVED_NAME).is_file():
        return given / SAVED_NAME
    guess = "".join(
        f"; did you mean {name}?" for name in get_close_matches(given.stem, shipped_configs(), 1)
    )
    raise InputError(
        f"{given}: not a config file, a run's folder or a name from `tsda configs`{guess}"
    )
