"""Runs of rows that form a table, as text with a bar between cells."""

from collections.abc import Iterator, Sequence

from pibench.pdf.document import Piece
from pibench.pdf.layout import Row

_FEWEST_ROWS = 3


def _has_cells(row: Row) -> bool:
    """A list's marker or a line's number before a long text makes no table."""
    first, *rest = row.pieces
    return len(rest) > 1 or (bool(rest) and len(first.text) > 4 and len(rest[0].text) > 1)


def split_off_tables(rows: Sequence[Row]) -> Iterator[tuple[bool, Sequence[Row]]]:
    """Runs of rows, each with whether it is a table."""
    start = at = 0
    while at < len(rows):
        end = _table_end(rows, at)
        if sum(map(_has_cells, rows[at:end])) >= max(_FEWEST_ROWS, (end - at) / 4):
            yield from [(False, rows[start:at])] * (start < at)
            yield True, rows[at:end]
            start = end
        at = max(end, at + 1)
    yield from [(False, rows[start:])] * (start < len(rows))


def _table_end(rows: Sequence[Row], start: int) -> int:
    """A row of one piece belongs to it if that is short, as a wrapped cell or a group's name is."""
    end = start
    for at in range(start, len(rows) if _has_cells(rows[start]) else start):
        row, before = rows[at], rows[max(at - 1, start)]
        step = row.main.baseline - before.main.baseline
        if (
            row.page != before.page
            or not 0 <= step < 4 * row.main.size
            or row.main.size > 1.15 * rows[start].main.size
        ):
            break
        if _has_cells(row):
            end = at + 1
        elif row.main.width > 0.6 * (row.right - row.left):
            break
        elif end == at and row.main.left > rows[start].pieces[0].right and step < 1.5 * row.main.size:
            end = at + 1
    return end


def text_of(rows: Sequence[Row]) -> str:
    """Each cell stands in its column, so an empty cell stays empty."""
    columns = _columns(rows)
    lines = []
    for row in rows:
        cells: list[list[str]] = [[] for _ in columns]
        for piece in row.pieces:
            overlaps = [min(right, piece.right) - max(left, piece.left) for left, right in columns]
            touched = [at for at, overlap in enumerate(overlaps) if overlap > 0]
            cells[touched[0] if touched else overlaps.index(max(overlaps))].append(piece.text)
        lines.append(" | ".join(map(" ".join, cells)).rstrip())
    return "\n".join(lines)


def _columns(rows: Sequence[Row]) -> list[tuple[float, float]]:
    """From the fullest rows first. A piece that spans columns widens none."""
    columns: list[tuple[float, float]] = []
    pieces: list[Piece] = [
        piece for row in sorted(rows, key=lambda row: -len(row.pieces)) for piece in row.pieces
    ]
    for piece in pieces:
        touched = [one for one in columns if one[0] < piece.right and piece.left < one[1]]
        if len(touched) == 1:
            columns.remove(touched[0])
        if len(touched) < 2:
            edges = [piece.left, piece.right, *(edge for one in touched for edge in one)]
            columns.append((min(edges), max(edges)))
    return sorted(columns)
