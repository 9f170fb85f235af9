"""A run's records as curves over the epochs."""

from collections import defaultdict
from typing import Any

RECORDS_NAME = "records.jsonl"

Lines = dict[str, dict[int, float]]


def curves(records: list[dict[str, Any]]) -> dict[str, Lines]:
    groups: dict[str, Lines] = defaultdict(lambda: defaultdict(dict))
    for record in records:
        values = {("loss", name): value for name, value in record["losses"].items()}
        values["source accuracy", ""] = record["source_accuracy"]
        for name, row in record["method"].items():
            values |= {(name, str(n)): value for n, value in enumerate(row, 1)}
        for name in ("css", "dss"):
            if any(other[name] for other in records):
                values["selected clips", name.upper()] = record[name]
        for (group, name), value in values.items():
            if value is not None:
                groups[group][f"{record['stream']} {name}".strip()][record["epoch"]] = value
    return groups
