"""A table of questions as a bank."""

import re
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import attrs

from pibench import digests, storage
from pibench.banks.checks import id_problems, item_problems
from pibench.banks.files import item_from
from pibench.errors import BadInput
from pibench.stages.run.cells import FIELDS, Cells, Line, json_or_none, option_columns
from pibench.stages.run.order import Order
from pibench.study.protocol import Task
from pibench.tables import Row, Table, read_table
from pibench.tables.table import column_name
from pibench.tasks import KINDS
from pibench.tasks.single_turn import SingleTurnItem
from scoring.numeric import allowed_error

_NEEDED = {"tool_calls": ["tools"], "citation": ["source"], "evidence_card": ["quantities"]}
_COLUMN_OF_FIELD = {"prompt": "question"} | dict.fromkeys(
    ["reference", "reference.quote", "also_accepted"], "answer"
)
_LEADING_NUMBER = re.compile(r"\s*([-+−]?[.,]?[0-9]+(?:[.,][0-9]+)*)?")


@attrs.frozen
class Questions:
    """`notes` tell the user how the table was read."""

    kind: str
    items: list[SingleTurnItem]
    notes: list[str]


def read_questions(order: Order, task: Task) -> Questions:
    """Every row is checked, whatever the limit."""
    table = read_table(Path(order.questions), required=("question", "answer"))
    if not table.rows:
        raise BadInput(f"{table.path} has no questions below its header.")
    kind = _kind(order, table)
    cluster = column_name(order.cluster) if order.cluster else "cluster" * ("cluster" in table.columns)
    if missing := [name for name in (cluster, *_NEEDED.get(kind, ())) if name and name not in table.columns]:
        raise BadInput(f"{table.path} has no column named {missing[0]}. Found {', '.join(table.columns)}.")
    if kind == "numeric":
        table = _with_decimal_points(_with_decimal_points(table, "answer"), "tolerance")
    reader = _Reader(kind, cluster, _settings(order, kind), task)
    for number, row in enumerate(table.rows, 1):
        reader.add(number, row)
    if problems := [*reader.problems, *id_problems(reader.ids)]:
        raise BadInput(f"{table.path} cannot be scored as {kind}:", problems)
    items, repeated = _repeats_clustered(list(reader.items.values()))
    notes = [f"Scoring: {kind}, chosen from the table. --score names another way."] * (order.score is None)
    if unused := [name for name in table.columns if name not in reader.used]:
        notes.append(f"Columns not used: {', '.join(unused)}.")
    if repeated:
        notes.append(f"{repeated} rows ask the same as another row, and share its cluster.")
    return Questions(kind, items, notes)


def _kind(order: Order, table: Table) -> str:
    if order.score is None:
        return _usual_kind(table)
    if ":" in order.score:
        return "custom"
    kinds = [kind for kind in FIELDS if kind != "custom"]
    if (kind := column_name(order.score)) not in kinds:
        raise BadInput(f"--score: expected {', '.join(kinds)} or MODULE:FUNCTION, found {order.score!r}.")
    return kind


def _usual_kind(table: Table) -> str:
    """Answers that look like numbers may be codes, such as 007, so that alone never makes them numeric."""
    columns = set(table.columns)
    signs = {
        "tool_calls": "tools" in columns,
        "evidence_card": "quantities" in columns and columns & {"source", "sources"},
        "choice": "choices" in columns or option_columns(table.columns),
        "numeric": columns & {"tolerance", "unit"},
        "json": all(isinstance(json_or_none(row["answer"]), dict) for row in table.rows),
    }
    return next((kind for kind, sign in signs.items() if sign), "contains")


def _settings(order: Order, kind: str) -> Line:
    """The options that become fields of every item."""
    tolerance = None if order.tolerance is None else str(order.tolerance)
    if tolerance is not None and allowed_error(tolerance, Fraction(1)) is None:
        raise BadInput(f"--tolerance: expected an amount like 0.5, or a share like 2%, found {tolerance!r}.")
    options = {"tolerance": tolerance, "match_case": order.match_case, "system": order.system}
    given = {name: value for name, value in options.items() if value}
    for name in given:
        if not _has_field(kind, name):
            kinds = ", ".join(other for other in FIELDS if _has_field(other, name))
            raise BadInput(f"--{name.replace('_', '-')} has no effect on {kind} scoring. It is for {kinds}.")
    return given


def _has_field(kind: str, name: str) -> bool:
    return name in attrs.fields_dict(KINDS[kind])


def _with_decimal_points(table: Table, column: str) -> Table:
    """The table reader decides what a comma means. The digits stay text, so that none is rounded away."""
    if column not in table.columns:
        return table
    numbers = [_LEADING_NUMBER.findall(row[column])[0] for row in table.rows]
    pairs = list(zip(table.rows, numbers, strict=True))
    Table(table.path, (column,), tuple(Row(row.line, {column: text}) for row, text in pairs)).numbers(column)
    cells = ((row, row[column].replace(text, text.replace(",", "."), 1)) for row, text in pairs)
    return attrs.evolve(table, rows=tuple(Row(row.line, row.cells | {column: cell}) for row, cell in cells))


class _Reader:
    def __init__(self, kind: str, cluster: str, settings: Line, task: Task) -> None:
        self._kind, self._cluster, self._settings, self._task = kind, cluster, settings, task
        self.items: dict[str, SingleTurnItem] = {}
        self.ids: dict[str, str] = {}
        self.problems: list[str] = []
        self.used: set[str] = set()

    def add(self, number: int, row: Row) -> None:
        cells = Cells(row, self.used)
        problems = [f"{one}: the cell is empty" for one in self._needed(row) if not cells[one]]
        name = self.ids[f"line {row.line}"] = cells["id"] or str(number)
        try:
            line = self._line(cells, name)
            if not problems:
                item = item_from(line, "")
                assert isinstance(item, SingleTurnItem)
                self.items[f"line {row.line}"] = item
                problems += item_problems(item, self._task)
        except BadInput as error:
            problems += error.problems or [error.message]
        self.problems += (f"line {row.line}: {_in_columns(problem)}" for problem in problems)

    def _needed(self, row: Row) -> Iterator[str]:
        return (name for name in ("id", "question", self._cluster) if name in row.cells)

    def _line(self, cells: Cells, name: str) -> Line:
        line = {"kind": self._kind, "id": name} | self._settings | FIELDS[self._kind](cells)
        if _has_field(self._kind, "system") and cells["system"]:
            line["system"] = cells["system"]
        if self._cluster and _has_field(self._kind, "case_groups"):
            line["case_groups"] = [cells[self._cluster]]
        elif self._cluster and "source" in line:
            line["source"] = _in_cluster(line["source"], cells[self._cluster])
        elif self._cluster:
            line["sources"] = [_in_cluster(source, cells[self._cluster]) for source in line["sources"]]
        return line


def _in_cluster(source: object, cluster: str) -> object:
    """The kinds that cite sources are clustered by DOI, so the cluster takes its place."""
    source = {"text": source} if isinstance(source, str) else source
    return source | {"doi": cluster} if isinstance(source, dict) else source


def _in_columns(problem: str) -> str:
    field, colon, rest = problem.partition(": ")
    return _COLUMN_OF_FIELD.get(field, field.removeprefix("reference.")) + colon + rest


def _repeats_clustered(items: list[SingleTurnItem]) -> tuple[list[SingleTurnItem], int]:
    """One prompt gets one answer, so its rows are not independent. Also returns how many rows those are."""
    counts = Counter(item.messages() for item in items)
    clustered, repeated = [], 0
    for item in items:
        if counts[item.messages()] > 1 and (groups := getattr(item, "case_groups", None)) is not None:
            prompt = f"prompt:{digests.of_value(storage.plain(item.messages()))[:16]}"
            item, repeated = attrs.evolve(item, case_groups=(*groups, prompt)), repeated + 1  # type: ignore[call-arg]
        clustered.append(item)
    return clustered, repeated
