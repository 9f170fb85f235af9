"""The table that lies in a folder of clips, and gives their labels, spans and splits."""

import os
from dataclasses import replace
from pathlib import Path

from tsda.console import log
from tsda.datasets.entry import TABLE_SUFFIXES, Entry
from tsda.datasets.label_files import read_table_labels
from tsda.datasets.lists import find_lines, read_text, table_lines
from tsda.datasets.splits import Request, take_splits
from tsda.errors import InputError, listed
from tsda.outputs import has_result_titles

METADATA = "metadata"  # Hugging Face's name, which holds whatever the subfolders are.
LABELS = "labels"


def with_table(entries: list[Entry], request: Request) -> list[Entry]:
    """The folder's entries of the wanted splits, labelled by its table if it has one.

    A clip that the table does not name stays, so a target is the same with labels and without.
    """
    folder, has_classes = request.path, len({entry.label for entry in entries} - {None}) > 1
    relied_on = request.needs_labels and not has_classes
    try:
        if not (file := _table_in(folder, has_classes)):
            return take_splits(entries, request)
        table = read_table_labels(file, read_text(file))
        rows = find_lines(file, table_lines(table), missing_ok=True)
    except InputError as error:
        if relied_on:
            raise InputError(
                f"{folder} has no class folders, so a table must do: {error}"
            ) from None
        log.info(f"Passing over a table: {error}")
        return take_splits(entries, request)

    if any(row.span and os.path.lexists(row.path) for row in rows):
        return _with_spans(entries, rows, file, request)
    if has_classes and file.stem.lower() != METADATA:
        return take_splits(entries, request)
    by_path = {os.path.abspath(row.path): row for row in rows}
    pairs = [(entry, by_path.get(os.path.abspath(entry.path))) for entry in entries]
    if not any(row for _, row in pairs):
        log.info(f"Passing over {file}, which names none of the clips beside it")
        return take_splits(entries, request)
    meanings = {(entry.label, row.label) for entry, row in pairs if row}
    repeats_folders = len(meanings) == len(dict(meanings)) == len({y for _, y in meanings})
    relabels = not has_classes or (table.has_label_title and not repeats_folders)
    if relabels and request.needs_labels:
        log.info(f"{folder}: taking the labels from {file.name}")

    def described(entry: Entry, row: Entry | None) -> Entry:
        if not relabels:
            return replace(entry, split=row.split) if row else entry
        if row:
            return replace(row, path=entry.path)
        advice = "give that table in place of the folder to leave such clips out"
        return Entry(entry.path, None, f"{entry.path} (not in {file.name}: {advice})")

    missing = [row for row in rows if relied_on and not os.path.lexists(row.path)]
    taken = take_splits([described(*pair) for pair in pairs] + missing, request)
    wanted = set(taken)
    _refuse_missing([row for row in missing if row in wanted])
    return taken


def _with_spans(
    entries: list[Entry], rows: list[Entry], file: Path, request: Request
) -> list[Entry]:
    """The table's spans where labels are needed; otherwise the recordings, whole."""
    taken = take_splits(rows, request)
    named = {os.path.abspath(row.path) for row in rows}
    if not request.needs_labels:
        left_out = named - {os.path.abspath(row.path) for row in taken}
        return [entry for entry in entries if os.path.abspath(entry.path) not in left_out]
    _refuse_missing([row for row in taken if not os.path.lexists(row.path)])
    log.info(f"{request.path}: taking the spans from {file.name}")
    if others := [entry.path for entry in entries if os.path.abspath(entry.path) not in named]:
        advice = "a row with a path alone says that nothing occurs in one"
        log.warning(f"Leaving out the files that {file} lacks; {advice}:{listed(others, 5)}")
    return taken


def _refuse_missing(rows: list[Entry]) -> None:
    if rows:
        raise InputError(f"no such file:{listed(f'{row.origin}: {row.path}' for row in rows)}")


def _table_in(folder: Path, has_classes: bool) -> Path | None:
    tables = [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in TABLE_SUFFIXES and not file.name.startswith(".")
        if file.is_file() and not has_result_titles(file)
    ]
    by_name = {n: [file for file in tables if file.stem.lower() == n] for n in (METADATA, LABELS)}
    if not has_classes:
        tables = by_name[LABELS] or by_name[METADATA] or tables
    elif len(tables) > 1:  # An only table may hold spans.
        tables = by_name[METADATA]
    if len(tables) > 1:
        raise InputError(f"{folder} holds several; give one in its place:{listed(tables)}")
    return tables[0] if tables else None
