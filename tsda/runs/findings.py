"""What a run found out about itself without target labels, as kept in its folder."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from tsda.errors import InputError
from tsda.evaluation.agreement import Agreement
from tsda.files import write_text
from tsda.schema import Schema, check_format

FORMAT = 3
FINDINGS_NAME = "findings.json"

Jpeg = Annotated[str, Field(pattern=r"^[A-Za-z0-9+/=]*$")]  # In base 64.


def as_text(path: object) -> str:
    """A file's name need not be UTF-8."""
    return str(path).encode(errors="replace").decode()


class Example(Schema):
    row: dict[str, str | float]  # As `predict` writes it.
    jpeg: Jpeg


class Sample(Schema):
    """Of the target."""

    clips: int
    gap: float
    shares: list[float]  # Of the predicted classes.
    collapsed: bool
    agreement: Agreement | None  # Of the streams.
    source_only_agreement: Agreement | None
    source_only_shares: list[float] | None
    changed: float | None  # The share of clips that the source-only model labels otherwise.
    mapped_classes: list[int]  # True for the source clips, which come first; else predicted.
    mapped_sources: int
    maps: list[list[tuple[float, float]]]  # By t-SNE: before, and after.
    examples: dict[str, list[Example]]


class SiteFindings(Schema):
    """A recipe's, of one site of the target."""

    name: str
    clips: int  # Without copies.
    clarity: float  # Of the source's classes there, from 0 to 1.
    plenty: float  # Of its clips, likewise.
    # Of a sample of its clips:
    unknown: float  # The share that is called so.
    counts: list[int]  # Of the others, in each class.
    confidence: float  # The mean.
    changed: float  # The share that the source-only model labels otherwise.
    agreement: Agreement | None  # Of RGB and flow, before they taught each other.


class Findings(Schema):
    format: int = FORMAT
    method: str
    classes: list[str]
    source_clips: int
    target_clips: int
    is_recorded: bool = False  # Whether the target's clips are windows of recordings.
    source_shares: list[float]
    sites: list[SiteFindings] = Field(default_factory=list)  # The papers' methods have none.
    # A recipe's run of format 1 chose one of its candidates:
    name: str | None = None
    reason: str = ""
    trusted: bool = True
    sample: Sample | None = None


def write_findings(folder: Path, findings: Findings) -> None:
    write_text(folder / FINDINGS_NAME, findings.model_dump_json() + "\n")


def read_findings(folder: Path) -> Findings:
    path = folder / FINDINGS_NAME
    if not path.is_file():
        raise InputError(f"{folder} holds no finished run; `tsda train --resume` completes one")
    return Findings.check(read_record(path, FORMAT), path)


def read_record(path: Path, known_format: int) -> Any:
    """The content of a run's JSON file that states its format."""
    try:
        values = json.loads(path.read_bytes())
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: damaged ({error})") from None
    check_format(values, known_format, path)
    return values
