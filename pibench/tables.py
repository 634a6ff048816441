"""Tables in and out: CSV, TSV, XLSX, JSON and JSON Lines."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from attrs import field, frozen

from pibench import storage
from pibench.errors import BadInput

Cell = str | int | float | None

XLSX_CELL_UNITS = 32_767
XLSX_ROWS = 1_048_576

_FORMULA_START = r"\s*[=+\-@＝＋－＠]|[\t\r]"
_NEEDS_GUARD = re.compile(rf"'*({_FORMULA_START})")


@frozen(kw_only=True)
class Layout:
    """How a workbook looks. `widths` and `choices` are by column; `notes` go on a second sheet."""

    widths: Mapping[str, int] = field(factory=dict)
    choices: Mapping[str, Sequence[str]] = field(factory=dict)
    notes: Sequence[str] = ()


def table_bytes(
    suffix: str, columns: Sequence[str], rows: Iterable[Sequence[Cell]], layout: Layout | None = None
) -> bytes:
    """A table in the format that `suffix` names. The same table always gives the same bytes."""
    match suffix.lower():
        case ".csv":
            return _delimited_bytes([columns, *rows], ",")
        case ".tsv":
            return _delimited_bytes([columns, *rows], "\t")
        case ".xlsx":
            return _workbook_bytes(columns, list(rows), layout or Layout())
        case ".json":
            return storage.json_bytes([dict(zip(columns, row, strict=True)) for row in rows])
        case ".jsonl":
            return storage.lines_bytes(dict(zip(columns, row, strict=True)) for row in rows)
    raise BadInput(f"Cannot write a table as {suffix!r}. Use .csv, .tsv, .xlsx, .json or .jsonl.")


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]], layout: Layout | None = None
) -> None:
    storage.write(path, table_bytes(path.suffix, columns, rows, layout))


def _guard(cell: Cell) -> Cell:
    if isinstance(cell, str) and _NEEDS_GUARD.match(cell):
        return ("''" if "'" in cell else "'") + cell
    return cell


def _delimited_bytes(rows: Iterable[Sequence[Cell]], delimiter: str) -> bytes:
    buffer = io.StringIO()
    # All text is quoted, since a spreadsheet may split at semicolons and find a formula after one.
    writer = csv.writer(buffer, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_guard(cell) for cell in row] for row in rows)
    text = buffer.getvalue()
    # Excel reads UTF-8 only after a byte order mark.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def _workbook_bytes(columns: Sequence[str], rows: Sequence[Sequence[Cell]], layout: Layout) -> bytes:
    import xlsxwriter

    if len(rows) >= XLSX_ROWS:
        raise BadInput(f"A workbook holds {XLSX_ROWS:,} rows, and this table has {len(rows):,}. Use CSV.")
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"constant_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})
        sheet = book.add_worksheet("Table")
        for number, row in enumerate([columns, *rows]):
            for place, cell in enumerate(row):
                if isinstance(cell, str):
                    if sheet.write_string(number, place, cell):
                        raise BadInput(
                            f"Row {number + 1}: a workbook's cell holds 32,767 characters. Use CSV."
                        )
                elif cell is not None:
                    sheet.write_number(number, place, cell)
    return buffer.getvalue()
