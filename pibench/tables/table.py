"""A table as it is read, whatever its format: the header, the rows and the limits."""

import math
import re
import reprlib
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path

from attrs import field, frozen

from pibench.errors import BadInput

Cell = str | int | float | None
Line = tuple[int, list[str]]

MAX_BYTES = 500_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 20_000_000
HEADER_WITHIN = 50

_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_FOOTER = re.compile(r"(?i)(grand )?total:?|合计|总计|合計|```")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


@frozen
class Row:
    """`line` is where the row starts in its file, from 1. `cells` has every column; an empty cell is ""."""

    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells[column]


@frozen
class Table:
    """`headings` has the columns' names as the file spells them."""

    path: Path
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    headings: Mapping[str, str] = field(factory=dict)

    def to_rewrite(self, own: Container[str]) -> list[dict[str, str]]:
        """The rows, with each column that is not one of our `own` under the user's heading."""
        names = {name: name if name in own else self.headings.get(name, name) for name in self.columns}
        return [{names[name]: cell for name, cell in row.cells.items()} for row in self.rows]

    def numbers(self, column: str) -> list[float | None]:
        """A column with decimal points or decimal commas, and None for each empty cell."""
        cells = [row.cells[column] for row in self.rows]
        texts = {cell: cell.strip().replace("−", "-") for cell in set(cells)}
        telling = (
            one for one in texts.values() if _NUMBER.fullmatch(one) and not _MAYBE_THOUSANDS.fullmatch(one)
        )
        grouping = "." if any("," in text for text in telling) else ","
        if faults := {
            cell: fault for cell, text in texts.items() if (fault := _number_fault(text, grouping))
        }:
            rows = (row for row in self.rows if row[column] in faults)
            problems = (f"line {row.line}: {faults[row[column]]}" for row in rows)
            raise BadInput(f"{self.path}: the column {column!r} must hold numbers.", problems)
        values = {cell: float(text.replace(",", ".")) if text else None for cell, text in texts.items()}
        return [values[cell] for cell in cells]


def _number_fault(text: str, grouping: str) -> str | None:
    if text and not (_NUMBER.fullmatch(text) and math.isfinite(float(text.replace(",", ".")))):
        return f"{reprlib.repr(text)} is not a plain number."
    if grouping in text and _MAYBE_THOUSANDS.fullmatch(text):
        return f"{reprlib.repr(text)} may be decimals or thousands. Add a 0, or drop the {grouping!r}."
    return None


@frozen(kw_only=True)
class Layout:
    """How a workbook looks. `widths` and `choices` are by column; `notes` go on a second sheet."""

    widths: Mapping[str, int] = field(factory=dict)
    choices: Mapping[str, Sequence[str]] = field(factory=dict)
    notes: Sequence[str] = ()


def column_name(heading: str) -> str:
    """` Max New-Tokens` and `max_new_tokens` name one column."""
    return "_".join(re.findall(r"[^\s_\-\ufeff\u200b]+", heading.casefold()))


def refuse_past(limit: int, found: int, what: str, path: Path) -> None:
    if found > limit:
        raise BadInput(f"{path} has more than {limit:,} {what}, which is the limit. Split it, or trim it.")


def refuse_oversize(rows: int, columns: int, path: Path) -> None:
    refuse_past(MAX_COLUMNS, columns, "columns", path)
    refuse_past(MAX_ROWS, rows, "rows", path)
    refuse_past(MAX_CELLS, rows * columns, "cells", path)


def is_header(cells: Iterable[str], required: Sequence[str]) -> bool:
    return {column_name(cell) for cell in cells}.issuperset(required)


def no_header(path: Path, candidates: Iterable[Sequence[str]], required: Sequence[str]) -> BadInput:
    """The error that shows the row which came closest to being the header."""
    named = ([name for name in map(column_name, cells) if name] for cells in candidates)
    closest = max(named, key=lambda names: (len(set(required) & set(names)), len(names) > 1), default=[])
    if not closest:
        return BadInput(f"{path} is empty. Expected the columns {', '.join(required)}.")
    missing = ", ".join(name for name in required if name not in closest)
    found = ", ".join(map(reprlib.repr, closest[:20]))
    return BadInput(f"{path} has no column named {missing}. Found {found}. Add or rename columns.")


def places_of(path: Path, header: Line) -> dict[str, int]:
    """Where each column is. One with no heading, such as a data frame's index, is left out."""
    line, headings = header
    names = [column_name(heading) for heading in headings]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise BadInput(f"{path}, line {line}: more than one column is named {repeated[0]!r}. Rename one.")
    return {name: place for place, name in enumerate(names) if name}


def from_lines(path: Path, header: Line, lines: Iterable[Line]) -> Table:
    places = places_of(path, header)
    rows: list[Row] = []
    refuse_oversize(0, len(places), path)
    most = min(MAX_ROWS, MAX_CELLS // max(len(places), 1))
    for line, cells in lines:
        if len(rows) >= most:
            refuse_oversize(len(rows) + 1, len(places), path)
        # Joining two files leaves a second header among the rows.
        if cells != header[1]:
            rows.append(
                Row(line, {name: cells[at] if at < len(cells) else "" for name, at in places.items()})
            )
    if rows and _is_footer(list(rows[-1].cells.values())):
        raise BadInput(f"{path}, line {rows[-1].line}, looks like a total or a code fence. Remove it.")
    return Table(path, tuple(places), tuple(rows), {name: header[1][at] for name, at in places.items()})


def _is_footer(cells: Sequence[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    return 0 < len(filled) < len(cells) and bool(_FOOTER.fullmatch(filled[0]))
