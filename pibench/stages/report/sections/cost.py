"""Tokens and seconds. Timings with unlike boundaries, or from unlike sessions, are never added up."""

from collections.abc import Iterator
from math import fsum
from typing import Any

from pibench import storage
from pibench.stages.report.document import Block, Prose, Section, Table, styled
from pibench.stages.report.findings import Findings
from pibench.stages.report.snapshot import Scoring, scoring_path
from pibench.wording import Style, shown

_BOUNDARIES = {
    "own": "each request timed alone",
    "shared": "each request's share of its batches",
    "service": "each whole call to a server",
}
_COLUMNS: dict[str, Style] = {
    **styled("text", "Arm", "Task"),
    **styled("count", "Records", "Prompt tokens", "Cached tokens", "Output tokens"),
    **styled("seconds", "Prefill seconds", "Decode seconds"),
}
_SERVED_COLUMNS: dict[str, Style] = {
    **styled("text", "Arm", "Task"),
    **styled("count", "Records", "Prompt tokens", "Output tokens"),
    **styled("seconds", "Call seconds"),
}


def section(findings: Findings) -> Section:
    note = (
        "A record is fresh if the last session of inference made it, and reused if an earlier one did. "
        "Tokens are each model's own, so counts compare only within a family. Timings stay outside the "
        "results digest."
    )
    scoring = storage.read_json(scoring_path(findings.study), Scoring)
    sessions = list(enumerate(findings.run.sessions, 1))
    loads = [[number, load.model, load.seconds] for number, one in sessions for load in one.loads]
    walls = [[number, one.started, one.seconds] for number, one in sessions]
    blocks: list[Block] = [
        Prose(note, "note"),
        *_record_tables(findings),
        Table(
            "cost_load", "Loading", {"Session": "count", "Model": "text", "Load seconds": "seconds"}, loads
        ),
        Table(
            "cost_sessions",
            "Sessions, from start to end (a dash: stopped before its end)",
            {"Session": "count", "Started": "text", "Wall seconds": "seconds"},
            walls,
        ),
        Prose(f"Scoring all answers took {shown(scoring.seconds, 'seconds')} seconds."),
    ]
    return Section("cost", "Cost", blocks)


def _record_tables(findings: Findings) -> Iterator[Table]:
    last = {session.id for session in findings.run.sessions[-1:]}
    rows: dict[tuple[str, str], list[list[Any]]] = {}
    for who, group in findings.groups.items():
        kinds: dict[tuple[str, str], dict[str, Any]] = {}
        for record in (record for one in group for record in one.attempt.records):
            age = "fresh" if record.session in last else "reused"
            kinds.setdefault((age, record.timing.boundary), {})[record.request] = record
        for kind, by_request in kinds.items():
            records = by_request.values()
            tokens = [(one.prompt_tokens, one.cached_tokens, one.output_tokens) for one in records]
            seconds = [(one.timing.prefill, one.timing.decode) for one in records]
            totals = [*map(sum, zip(*tokens, strict=True)), *map(fsum, zip(*seconds, strict=True))]
            rows.setdefault(kind, []).append([*who, len(records), *totals])
    for (age, boundary), some in sorted(rows.items()):
        columns = _COLUMNS
        if boundary == "service":  # A server tells nothing of its cache, or of where the prefill ends.
            columns, some = _SERVED_COLUMNS, [[*row[:4], row[5], row[7]] for row in some]
        yield Table(
            f"cost_{age}_{boundary}", f"{age.capitalize()} records, {_BOUNDARIES[boundary]}", columns, some
        )
