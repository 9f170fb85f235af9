"""The records of benchmark runs, and the docs' tables that follow from them.

A page asks for a table with `<!-- results: SUITE CONFIG... -->` and, further on, `<!-- end -->`.
`<!-- awkward: TABLE KIND... -->` asks for one of awkward_tables.py, of videos, images or both.
"""

import re
import statistics
import threading
import tomllib
from collections.abc import Sequence
from pathlib import Path

from awkward_tables import RECORDS, TABLES, read_outcomes

from tsda.files import write_text
from tsda.schema import Schema

ROOT = Path(__file__).resolve().parents[1]
PUBLISHED = tomllib.loads((ROOT / "benchmarks" / "published.toml").read_text())
PLACE = re.compile(r"(<!-- (results|awkward): (\S+)(.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
MEAN_CLASS_SUITES = {"visda"}

_writing = threading.Lock()


class Record(Schema):
    """One run's last epoch, in percent."""

    config: str
    task: str
    seed: int
    options: str
    clips: int
    top1: dict[str, float]
    mean_class: dict[str, float]
    path: str  # Of the config, from the repository's root.
    hardware: str
    version: str
    seconds: int | None = None  # Of training, unless it was resumed.

    @property
    def key(self) -> tuple[str, str, str, int]:
        return self.config, self.options, self.task, self.seed


def read_records(file: Path) -> list[Record]:
    lines = file.read_text().splitlines() if file.exists() else []
    return [Record.model_validate_json(line) for line in lines]


def add_record(file: Path, record: Record) -> None:
    with _writing:
        records = {r.key: r for r in [*read_records(file), record]}
        write_text(file, "".join(records[key].model_dump_json() + "\n" for key in sorted(records)))


def rewrite_docs(records: Path, docs: Path, suite: str | None) -> str:
    """Returns the whole table of `suite`."""

    def table_of(kind: str, suite: str, configs: Sequence[str]) -> str:
        if kind == "awkward":
            outcomes = read_outcomes(records / RECORDS)
            return markdown(TABLES[suite]([own for own in outcomes if own.kind in configs]))
        return table(suite, read_records(records / f"{suite}.jsonl"), configs)

    for page in docs.glob("*.md"):
        old = page.read_text()
        new = PLACE.sub(lambda m: m[1] + table_of(m[2], m[3], m[4].split()) + m[5], old)
        if new != old:
            write_text(page, new)
    return table_of("results", suite, []) if suite else f"The tables in {docs} are up to date."


def table(suite: str, records: list[Record], configs: Sequence[str]) -> str:
    """A row per config, or for all that have figures. A column per task, then per published one."""
    published = PUBLISHED.get(suite, {})
    configs = configs or list(dict.fromkeys([*published, *(r.config for r in records)]))
    records = [r for r in records if r.config in configs]
    published = {config: published[config] for config in configs if config in published}
    metric = "mean_class" if suite in MEAN_CLASS_SUITES else "top1"
    tasks = list(dict.fromkeys(r.task for r in records))
    printed = list(dict.fromkeys(task for row in published.values() for task in row))
    streams = (
        ["rgb", "flow", "fused"]
        if records and all(len(r.top1) == 3 for r in records)
        else ["fused"]
    )
    means = ["mean"] if len(tasks) > 1 else []

    def measured(runs: list[Record], task: str, stream: str) -> str:
        """Over the seeds that have all the tasks in question."""
        wanted = tasks if task == "mean" else [task]
        by_seed = [
            [getattr(r, metric)[stream] for r in runs if r.seed == seed and r.task in wanted]
            for seed in sorted({r.seed for r in runs})
        ]
        values = [statistics.mean(row) for row in by_seed if len(row) == len(wanted)]
        spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
        return f"{statistics.mean(values):.1f}{spread}" if values else "-"

    variants = len({r.options for r in records}) > 1
    columns = [(task, stream) for task in tasks + means for stream in streams]
    head = ["Config", *(["Seeds"] if records else [])]
    head += [f"{_title(t)}, {stream}" if len(streams) > 1 else _title(t) for t, stream in columns]
    rows = [head + [f"{_title(task)}, published" for task in printed]]
    for config in configs:
        for options in sorted({r.options for r in records if r.config == config}) or [""]:
            runs = [r for r in records if (r.config, r.options) == (config, options)]
            row = [f"`{config}` `{options}`" if options and variants else f"`{config}`"]
            row += [str(len({r.seed for r in runs}))] if records else []
            row += [measured(runs, *column) for column in columns]
            theirs = {} if options else published.get(config, {})
            rows.append(row + [str(theirs.get(task, "-")) for task in printed])
    return (
        markdown(rows)
        + f"{_provenance(suite, records) if records else 'We have not run these.'}\n\n"
    )


def markdown(rows: list[list[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in lines) + "\n"


def _title(task: str) -> str:
    return task.replace(":", " -> ")


def _provenance(suite: str, records: list[Record]) -> str:
    def every(field: str) -> list[str]:
        return sorted({str(getattr(record, field)) for record in records})

    command = f"python benchmarks/accuracy.py {suite} --data DATA --tasks {' '.join(every('task'))}"
    command += f" --seeds {' '.join(every('seed'))} \\\n        --configs {' '.join(every('path'))}"
    if len(options := every("options")) == 1 and options[0]:
        command += f" --cfg-options {options[0]}"
    return f"On {'; '.join(every('hardware'))}:\n\n    {command}"
