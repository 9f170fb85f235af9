"""The table that lies in a folder of clips, and gives their labels and splits."""

import os
from dataclasses import replace
from pathlib import Path

from tsda.console import log
from tsda.datasets.entry import TABLE_SUFFIXES, Entry
from tsda.datasets.lists import find_lines, read_text, table_lines
from tsda.datasets.splits import Request, take_splits
from tsda.datasets.tables import read_table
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
        table = read_table(file, read_text(file))
        rows = find_lines(file, table_lines(table), missing_ok=True)
    except InputError as error:
        if relied_on:
            raise InputError(
                f"{folder} has no class folders, so a table must do: {error}"
            ) from None
        log.info(f"Passing over a table: {error}")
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
    if faults := set(missing).intersection(taken):
        lines = (f"{row.origin}: {row.path}" for row in missing if row in faults)
        raise InputError(f"no such file:{listed(lines)}")
    return taken


def _table_in(folder: Path, has_classes: bool) -> Path | None:
    tables = [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in TABLE_SUFFIXES and not file.name.startswith(".")
        if file.is_file() and not has_result_titles(file)
    ]
    by_name = {n: [file for file in tables if file.stem.lower() == n] for n in (METADATA, LABELS)}
    tables = by_name[METADATA] if has_classes else by_name[LABELS] or by_name[METADATA] or tables
    if len(tables) > 1:
        raise InputError(f"{folder} holds several; give one in its place:{listed(tables)}")
    return tables[0] if tables else None
