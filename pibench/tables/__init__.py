"""Tables in and out: CSV, TSV, XLSX, JSON and JSON Lines. Every cell is read as text."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pibench import disk, storage
from pibench.errors import BadInput
from pibench.tables import delimited, objects
from pibench.tables.table import MAX_BYTES, Cell, Layout, Row, Table, refuse_past

__all__ = ["Cell", "Layout", "Row", "Table", "read_table", "table_bytes", "write_table"]

_FORMATS = ".csv, .tsv, .xlsx, .json or .jsonl"


def read_table(path: Path, required: Sequence[str]) -> Table:
    """The table whose header names the `required` columns, given as `lower_case` names."""
    with disk.reading(path):
        refuse_past(MAX_BYTES, path.stat().st_size, "bytes", path)
        content = path.read_bytes()
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return delimited.read(path, disk.text_of(content, path), required)
        case ".json" | ".jsonl" | ".ndjson":
            return objects.read(path, disk.text_of(content, path), required)
        case ".xlsx":
            from pibench.tables import workbook

            return workbook.read(path, content, required)
    raise BadInput(f"Cannot read {path} as a table. Save it as {_FORMATS}.")


def table_bytes(
    suffix: str, columns: Sequence[str], rows: Iterable[Sequence[Cell]], layout: Layout | None = None
) -> bytes:
    """A table in the format that `suffix` names. The same table always gives the same bytes."""
    match suffix.lower():
        case ".csv":
            return delimited.to_bytes([columns, *rows], ",")
        case ".tsv":
            return delimited.to_bytes([columns, *rows], "\t")
        case ".json":
            return storage.json_bytes([dict(zip(columns, row, strict=True)) for row in rows])
        case ".jsonl":
            return storage.lines_bytes(dict(zip(columns, row, strict=True)) for row in rows)
        case ".xlsx":
            from pibench.tables import workbook

            return workbook.to_bytes(columns, list(rows), layout or Layout())
    raise BadInput(f"Cannot write a table as {suffix!r}. Use {_FORMATS}.")


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]], layout: Layout | None = None
) -> None:
    disk.write(path, table_bytes(path.suffix, columns, rows, layout))
