"""The configs that come with tsda, by name."""

from pathlib import Path

from tsda.errors import InputError

DEFAULT_CONFIG = "adapt"

_PACKAGE = Path(__file__).resolve().parent
# A wheel has them inside the package, and a checkout beside it.
FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def shipped_configs() -> dict[str, Path]:
    files = sorted(FOLDER.rglob("*.py"), key=lambda path: (len(path.parts), path))
    return {path.stem: path for path in files if path.parent.name != "_base_"}


def find_config(given: Path) -> Path:
    """A file, or else a shipped config by its name or its path in a checkout, or a run's folder."""
    if given.is_file():
        return given
    for path in shipped_configs().values():
        if given in (Path(path.stem), Path(path.name), path.relative_to(FOLDER.parent)):
            return path
    if (given / "config.py").is_file():
        return given / "config.py"
    raise InputError(f"{given}: not a config file, a run's folder or a name from `tsda configs`")
