"""The digests of a run's source clips. They stay in its folder: the model file gets shared."""

from collections.abc import Iterable
from pathlib import Path

from tsda.files import write_text
from tsda.runs.findings import read_record
from tsda.schema import Schema

FORMAT = 1
TRAINED_ON_NAME = "trained_on.json"


class TrainedOn(Schema):
    format: int = FORMAT
    source: list[str]  # The clips' identities.


def write_trained_on(folder: Path, identities: Iterable[str]) -> None:
    record = TrainedOn(source=sorted(set(identities)))
    write_text(folder / TRAINED_ON_NAME, record.model_dump_json() + "\n")


def count_trained_on(folder: Path, identities: Iterable[str]) -> int | None:
    """How many of these were in the source of the run in `folder`, if that is known."""
    path = folder / TRAINED_ON_NAME
    if not path.is_file():
        return None
    source = set(TrainedOn.check(read_record(path, FORMAT), path).source)
    return sum(identity in source for identity in identities)
