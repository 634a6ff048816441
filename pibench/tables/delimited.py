"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from pibench.errors import BadInput
from pibench.tables.table import (
    HEADER_WITHIN,
    MAX_BYTES,
    MAX_ROWS,
    Cell,
    Line,
    Table,
    from_lines,
    is_header,
    no_header,
    refuse_past,
)

# Spreadsheets run a cell that starts like this. An apostrophe in front keeps it text. Text that has
# an apostrophe of its own gets two, so that a user's `'+' adds` is never taken for guarded text.
_FORMULA = r"(?:[\t\r]|\s*+[=+\-@＝＋－＠])"
_NEEDS_GUARD = re.compile(rf"'*+{_FORMULA}")
_GUARD = re.compile(rf"''(?='*+{_FORMULA})|'(?={_FORMULA}[^']*+\Z)")


def to_bytes(rows: Iterable[Sequence[Cell]], delimiter: str) -> bytes:
    buffer = io.StringIO()
    # All text is quoted, since a spreadsheet may split at semicolons and find a formula after one.
    writer = csv.writer(buffer, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([_guarded(cell) for cell in row] for row in rows)
    text = buffer.getvalue()
    # Excel reads UTF-8 only after a byte order mark.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def _guarded(cell: Cell) -> Cell:
    if isinstance(cell, str) and _NEEDS_GUARD.match(cell):
        return ("''" if "'" in cell else "'") + cell
    return cell


def _unguarded(cell: str) -> str:
    guard = _GUARD.match(cell) if cell.startswith("'") else None
    return cell[guard.end() :] if guard else cell


def read(path: Path, text: str, required: Sequence[str]) -> Table:
    # With no bare line feed in the file, its line ends were converted inside the cells as well.
    if text.count("\n") == text.count("\r\n"):
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    csv.field_size_limit(MAX_BYTES)
    seen = []
    for delimiter in "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|":
        for line, cells in islice(_lines(path, text, delimiter, strict=False), HEADER_WITHIN):
            seen.append(cells)
            if is_header((cell.strip(' "') for cell in cells), required):
                padded = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
                lines = _lines(path, text, delimiter, strict=True, padded=padded, start=line)
                header = next(lines)
                return from_lines(path, header, _within(path, header, lines, delimiter))
    raise no_header(path, seen, required)


def _lines(
    path: Path, text: str, delimiter: str, *, strict: bool, padded: bool = False, start: int = 1
) -> Iterator[Line]:
    """The rows that are not empty, from the line `start` on."""
    source = islice(io.StringIO(text, newline=""), start - 1, None)
    reader = csv.reader(source, delimiter=delimiter, strict=strict, skipinitialspace=padded)
    line, guarded = start, "'" in text
    try:
        for count, cells in enumerate(reader):
            refuse_past(MAX_ROWS, count, "rows", path)
            if any(map(str.strip, cells)):
                yield line, list(map(_unguarded, cells)) if guarded else cells
            line = start + reader.line_num
    except csv.Error as error:
        raise BadInput(
            f"{path}, line {line}: a quoted cell is not closed properly ({error}). "
            "Put the whole cell in double quotes, and double each one inside it."
        ) from None


def _within(path: Path, header: Line, lines: Iterable[Line], delimiter: str) -> Iterator[Line]:
    width = max(place for place, heading in enumerate(header[1], 1) if heading.strip())
    problems = []
    for line, cells in lines:
        if any(map(str.strip, cells[width:])):
            problems.append(f"line {line}: {len(cells)} cells under {width} headings")
        yield line, cells
    if problems:
        advice = f"Put text that holds {delimiter!r} in double quotes, or name the column."
        raise BadInput(f"{path} has rows that are longer than its header. {advice}", problems)
