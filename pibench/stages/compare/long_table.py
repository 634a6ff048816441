"""A table with one row for each arm and item."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from pibench import digests
from pibench.errors import BadInput
from pibench.stages.compare.result import Log, Result
from pibench.tables import Row, read_table
from pibench.tables.table import column_name
from scoring.characters import normalised

_WORDS = {"true": "1", "false": "0", "na": "", "n/a": "", "#n/a": "", "nan": "", "null": "", "none": ""}


def read(path: Path, arms: Sequence[str], cluster: str | None) -> Log:
    """Of the other arms than `arms`, only one result each is kept, so that they can be named."""
    cluster_column = column_name(cluster or "cluster")
    table = read_table(path, ("item", "arm", "value", *([cluster_column] if cluster else [])))
    if nameless := [row for row in table.rows if not (row["item"].strip() and row["arm"].strip())]:
        lines = [f"line {row.line}" for row in nameless]
        raise BadInput(f"{path} has rows with no item or no arm. Fill them in, or remove them:", lines)
    values = attrs.evolve(table, rows=tuple(map(_in_digits, table.rows))).numbers("value")
    wanted = {_tidied(arm): arm for arm in arms}
    results, seen = [], set[str]()
    for row, value in zip(table.rows, values, strict=True):
        if (arm := _tidied(row["arm"])) in seen and arm not in wanted:
            continue
        seen.add(arm)
        cells = {name: _tidied(text) for name, text in row.cells.items()}
        question = cells.get("question")
        results.append(
            Result(
                arm=wanted.get(arm, arm),
                item=cells["item"],
                value="it has no value" if value is None else value,
                where=f"{path}, line {row.line}",
                tool="a table",
                task=cells.get("task"),
                filter=cells.get("filter"),
                metric=cells.get("metric"),
                epoch=cells.get("epoch"),
                cluster=cells.get(cluster_column),
                question=digests.of_value(question.split()) if question else None,
            )
        )
    return Log(results)


def _tidied(name: str) -> str:
    """A Mac may store an accent apart from its letter."""
    return normalised("NFC", name.strip())


def _in_digits(row: Row) -> Row:
    digits = _WORDS.get(row["value"].strip().lower())
    return row if digits is None else Row(row.line, {"value": digits})
