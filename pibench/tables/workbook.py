"""XLSX."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.writer.excel import ExcelWriter

from pibench import archives
from pibench.errors import BadInput
from pibench.tables.table import (
    HEADER_WITHIN,
    MAX_BYTES,
    MAX_CELLS,
    MAX_ROWS,
    Cell,
    Layout,
    Line,
    Table,
    from_lines,
    is_header,
    no_header,
    places_of,
    refuse_past,
)

SHEET_ROWS = 1_048_576
CELL_CHARACTERS = 32_767

# What XML cannot hold is written _xHHHH_, and so is an underscore that would look like such an escape.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_WRAPPED = Alignment(wrap_text=True, vertical="top")


def to_bytes(columns: Sequence[str], rows: Sequence[Sequence[Cell]], layout: Layout) -> bytes:
    if len(rows) >= SHEET_ROWS:
        raise BadInput(f"A workbook holds {SHEET_ROWS:,} rows, and this table has {len(rows):,}. Use CSV.")
    escaped = [[_escaped(cell, line) for cell in row] for line, row in enumerate([columns, *rows], 1)]
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Table")
    sheet.freeze_panes = "A2"
    for place, column in enumerate(columns, 1):
        letter = get_column_letter(place)
        sheet.column_dimensions[letter].width = layout.widths.get(column, max(len(column) + 3, 12))
        if choices := layout.choices.get(column):
            rule = DataValidation(type="list", formula1=f'"{",".join(choices)}"', allow_blank=True)
            rule.showErrorMessage = True
            rule.add(f"{letter}2:{letter}{len(rows) + 2}")
            sheet.data_validations.append(rule)
    sheet.append([_cell(sheet, heading, Font(bold=True)) for heading in escaped[0]])
    for row in escaped[1:]:
        sheet.append([_cell(sheet, value) for value in row])
    if layout.notes:
        notes = book.create_sheet("Notes")
        notes.column_dimensions["A"].width = 120
        for line, note in enumerate(layout.notes, 1):
            notes.append([_cell(notes, _escaped(note, line))])
    return _timeless(book)


def _escaped(cell: Cell, line: int) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", cell)
    if len(text.encode("utf-16-le")) > 2 * CELL_CHARACTERS:
        raise BadInput(f"Row {line} has a cell of over {CELL_CHARACTERS:,} characters, too long for XLSX.")
    return text


def _cell(sheet: Any, value: Cell, font: Font | None = None) -> Any:
    if not isinstance(value, str):
        return value
    cell = WriteOnlyCell(sheet, value)
    # openpyxl takes "=1" for a formula and "#N/A" for an error. "@" keeps the text so when it is edited.
    cell.data_type, cell.alignment = "s", _WRAPPED
    if len(value) <= 255:  # Older Excel shows longer text in this format as ####.
        cell.number_format = "@"
    if font:
        cell.font = font
    return cell


def _timeless(book: openpyxl.Workbook) -> bytes:
    """`Workbook.save` would stamp the time on the properties and on each part of the archive."""
    book.properties.creator = None
    book.properties.created = book.properties.modified = datetime(2000, 1, 1)
    ExcelWriter(book, zipfile.ZipFile(stamped := io.BytesIO(), "w")).save()
    with zipfile.ZipFile(stamped) as parts:
        return archives.to_bytes({name: parts.read(name) for name in parts.namelist()}, zipfile.ZIP_DEFLATED)


class _Lost(str):
    """In place of a cell's text: why the workbook no longer has it."""


def read(path: Path, content: bytes, required: Sequence[str]) -> Table:
    sheets = _load(path, content)
    starts = {}
    for title, lines in sheets.items():
        found = (at for at, (_, cells) in enumerate(lines[:HEADER_WITHIN]) if is_header(cells, required))
        if (start := next(found, None)) is not None:
            starts[title] = start
    if not starts:
        raise no_header(
            path, (cells for some in sheets.values() for _, cells in some[:HEADER_WITHIN]), required
        )
    if len(starts) > 1:
        raise BadInput(f"{path} has such a table on each of the sheets {list(starts)}. Hide all but one.")
    [(title, start)] = starts.items()
    header, *lines = sheets[title][start:]
    places = places_of(path, header).values()
    named = [(line, cells) for line, cells in lines if any(at in places for at in _filled(cells))]
    table = from_lines(path, header, named)
    cells = ((row.line, column, text) for row in table.rows for column, text in row.cells.items())
    if lost := [f"row {line}, {column}: {text}" for line, column, text in cells if isinstance(text, _Lost)]:
        raise BadInput(f"{path} has cells whose text is not known:", lost)
    return table


def _filled(cells: Sequence[str]) -> Iterator[int]:
    return (at for at, cell in enumerate(cells) if cell.strip())


def _load(path: Path, content: bytes) -> dict[str, list[Line]]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            refuse_past(MAX_BYTES, sum(part.file_size for part in archive.infolist()), "bytes unpacked", path)
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
            written, computed = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=results)
                for results in (False, True)
            )
            return {
                sheet.title: list(_lines(path, sheet, computed[sheet.title]))
                for sheet in written.worksheets
                if sheet.sheet_state == "visible"
            }
    except BadInput:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip, XML and type layers raise.
        advice = "Save it again as .xlsx, with no password."
        raise BadInput(f"{path} is not a readable workbook ({error}). {advice}") from None


def _lines(path: Path, written: Any, computed: Any) -> Iterator[Line]:
    """The rows that are not empty. The sheet is parsed for its formulas' results only if it has any."""
    # Some programs record a wrong size for the sheet.
    written.reset_dimensions()
    computed.reset_dimensions()
    results, size = enumerate(computed.iter_rows(), 1), 0
    for line, row in enumerate(written.iter_rows(), 1):
        size += len(row)
        refuse_past(MAX_CELLS, size, "cells", path)
        refuse_past(MAX_ROWS, line, "rows", path)
        cells = [_text(cell) for cell in row]
        if any(cell.data_type == "f" for cell in row):
            values = next(values for number, values in results if number == line)
            # A formula that gave empty text has the type "str". One that never ran has no type.
            cells = [
                text if value.value is None and value.data_type != "str" else _text(value)
                for text, value in zip(cells, values, strict=True)
            ]
        if any(map(str.strip, cells)):
            yield line, cells


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "s":
        return unescape(value)
    if cell.data_type == "f":
        return _Lost("a formula with no saved result. Open and save the file, or format the cell as Text.")
    if cell.data_type == "e":
        return _Lost(f"the error {value}. Format the cell as Text and type it again.")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number_text(value, cell.number_format)
    if not isinstance(value, datetime):
        return str(value)
    if "d" in cell.number_format.lower() and "y" not in cell.number_format.lower():
        return _Lost(
            "a date with no year, as 1/2 becomes when typed. Format the cell as Text and type it again."
        )
    return str(value.date() if value.time() == time() else value)


def _number_text(value: float, number_format: str) -> str:
    if re.fullmatch("00+", number_format) and value == int(value):
        return f"{int(value):0{len(number_format)}d}"
    # Zeros that the sheet shows are kept, as in 3.10. Digits that it hides are not dropped.
    if (fixed := re.fullmatch(r"0\.(0+)", number_format)) and round(value, len(fixed[1])) == value:
        return f"{value:.{len(fixed[1])}f}"
    if number_format.endswith("%"):
        return f"{value * 100:.15g}%"
    # A spreadsheet works to 15 digits. Any more are the noise of binary fractions.
    return str(value) if isinstance(value, int) else f"{value:.15g}"
