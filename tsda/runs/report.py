"""A run's report: one HTML file that needs nothing else, made from what the run's folder holds."""

import json
from pathlib import Path
from typing import Any

import jinja2

from tsda.errors import InputError
from tsda.events.scoring import as_table
from tsda.files import write_text
from tsda.outputs import is_report, require_replaceable
from tsda.runs.curves import RECORDS_NAME, curves
from tsda.runs.findings import read_findings
from tsda.runs.timelines import read_timelines
from tsda.runs.verdict import is_worrying, verdict

REPORT_NAME = "report.html"
METRICS_NAME = "metrics.json"


def write_report(folder: Path) -> Path:
    from tsda.runs import plots  # matplotlib takes a while to import.

    findings = read_findings(folder)
    require_replaceable(folder / REPORT_NAME, is_report, "folder")
    sample = findings.sample
    template = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    try:
        lines = curves(_json_lines(folder / RECORDS_NAME))
        tested = folder / METRICS_NAME
        metrics = json.loads(tested.read_bytes()) if tested.exists() else {}
        events = metrics if "overlaps" in metrics else None
        page = jinja2.Template(
            template, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
        ).render(
            findings=findings,
            sample=sample,
            verdict=verdict(findings),
            worrying=is_worrying(findings),
            colours=plots.class_colours(len(findings.classes)),
            curves={title: plots.line_chart(own) for title, own in lines.items()},
            maps=plots.domain_maps(sample, len(findings.classes)) if sample else [],
            metrics=None if events else metrics,
            events=events,
            event_table=as_table(events) if events else [],
            timelines=read_timelines(folder) if events else [],
        )
    except (LookupError, TypeError, ValueError, jinja2.UndefinedError) as error:
        raise InputError(f"{folder}: its records are damaged ({error!r})") from None
    write_text(folder / REPORT_NAME, page.encode(errors="replace").decode())
    return folder / REPORT_NAME


def _json_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
