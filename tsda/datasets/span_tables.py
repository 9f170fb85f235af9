"""Read a table with titles such as path, start, end and label, and what other span files share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from tsda.datasets.entry import has_clip_suffix, has_video_suffix
from tsda.datasets.splits import squashed
from tsda.datasets.tables import PATH_TITLES, Cells, Rows, Table, file_columns, read_table
from tsda.datasets.times import Timing, find_timing, time_columns
from tsda.errors import InputError, listed
from tsda.media.clip import WHOLE

TITLE_ROWS = 10

Item = TypeVar("Item")


def read_each(
    file: Path, items: Iterable[tuple[str, Item]], read: Callable[[str, Item], Iterable[Cells]]
) -> list[Cells]:
    """What `read` makes of each place in the file. Its faults are refused together."""
    rows: list[Cells] = []
    faults = []
    for place, item in items:
        try:
            rows += read(place, item)
        except InputError as error:
            faults.append(f"{place}: {error}")
    if faults:
        raise InputError(f"{file}:{listed(faults)}")
    return rows


def by_line(rows: Rows) -> list[tuple[str, list[str]]]:
    return [(f"line {line}", row) for line, row in rows]


def tool_table(file: Path, rows: list[Cells]) -> Table:
    """Of a labelling tool, in which several subjects, tiers or people may mark one event.

    Its paths are those of another machine, so files are also looked for by their names.
    """
    if not rows:
        raise InputError(f"{file}: holds no spans")
    eventful = {row.path for row in rows if row.span != WHOLE}
    once: dict[Cells, Cells] = {}
    for row in rows:
        if row.span != WHOLE or row.path not in eventful:
            once.setdefault(row._replace(place=""), row._replace(by_name=True))
    return Table(list(once.values()), has_label_title=True)


def own_video(file: Path) -> str:
    """The recording of a label file that names none."""
    videos = [path for path in sorted(file.parent.iterdir()) if has_video_suffix(path.name)]
    names = [path.name for path in videos if file.stem in (path.stem, path.name)]
    if len(names) != 1:
        raise InputError(
            f"{file}: names no video, so put just one of its own name beside it, such as "
            f"{file.stem}.mp4{listed(names)}"
        )
    return names[0]


def find_header(file: Path, rows: Rows) -> tuple[int, Timing] | None:
    """The index of the row that has the titles of times, and what they say."""
    for index, (_, header) in enumerate(rows[:TITLE_ROWS]):
        if file_columns(header):  # It is a clip's row, though its class may be called "stop".
            break
        if rows[index + 1 :] and (timing := find_timing(file, header, rows[index + 1 :])):
            return index, timing
    return None


def read_span_table(file: Path, rows: Rows) -> Table | None:
    if not (found := find_header(file, rows)):
        return None
    index, timing = found
    (line, header), body = rows[index], rows[index + 1 :]
    timed = {column.position for column in [*timing.columns, *time_columns(header)]}
    titles = ["" if k in timed else title for k, title in enumerate(header)]
    if set(map(squashed, titles)) & set(PATH_TITLES):
        table = read_table(file, [(line, titles), *body])
    elif files := file_columns(body[0][1]):
        titles[files[0] : files[0] + 1] = ["path"]
        table = read_table(file, [(line, titles), *body])
    else:
        video = own_video(file)
        table = read_table(file, [(line, ["path", *titles]), *((n, [video, *r]) for n, r in body)])
    clips = {clip.place: clip for clip in table.rows}

    def read(place: str, row: list[str]) -> list[Cells]:
        span = timing.span(row)
        if not (clip := clips.get(place)):
            return [Cells(place, "", None, span=span)] if span else []
        if span is None and clip.label is None:
            span = WHOLE
        return [clip._replace(span=span, by_name=not has_clip_suffix(Path(clip.path)))]

    return table._replace(rows=read_each(file, by_line(body), read))
