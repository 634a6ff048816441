"""From a page's pieces to its rows, in reading order."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from attrs import frozen

from pibench.pdf.document import Page, Piece

_MARGIN = 0.12  # Of the page's height: where running headers and footers are looked for.
_PAGE_NUMBER = re.compile(r"(?i)(page |[-–—] ?)?#( ?(of|/) ?#| ?[-–—])?")
_FEWEST_COLUMN_LINES = 4
# A line of a column is at least this many times as wide as its font is high.
_PROSE_WIDTH = 12


@frozen
class Row:
    """The pieces on one baseline of a column, from the left. `left` and `right` are the column's edges."""

    page: int
    pieces: list[Piece]
    left: float
    right: float

    @property
    def main(self) -> Piece:
        return max(self.pieces, key=lambda piece: len(piece.text))

    @property
    def text(self) -> str:
        return " ".join(piece.text for piece in self.pieces)


def without_running_text(pages: Sequence[Page]) -> list[Page]:
    """Drops page numbers, and what recurs at one height in the margins of several pages."""

    def key(page: Page, piece: Piece) -> tuple[str, int] | None:
        inside = _MARGIN < piece.baseline / page.height < 1 - _MARGIN
        return None if inside else (re.sub(r"\d+", "#", piece.text), round(piece.baseline / 6))

    seen = Counter(found for page in pages for found in {key(page, piece) for piece in page.pieces} if found)
    often = max(2, min(len(pages) // 4, 5))

    def kept(page: Page) -> list[Piece]:
        rows = _by_baseline(page.pieces)
        # From each edge inwards, and only whole rows, so that a table's numbers at a page's foot stay.
        for end in (0, -1):
            while (
                rows
                and all(
                    (found := key(page, piece)) and (seen[found] >= often or _PAGE_NUMBER.fullmatch(found[0]))
                    for piece in rows[end]
                )
                and (len(rows[end]) < 3 or any(map(str.isalpha, "".join(piece.text for piece in rows[end]))))
            ):
                rows.pop(end)
        return [piece for row in rows for piece in row]

    return [Page(page.number, page.width, page.height, kept(page)) for page in pages]


def _by_baseline(pieces: Sequence[Piece]) -> list[list[Piece]]:
    rows: list[list[Piece]] = []
    for piece in sorted(pieces, key=lambda piece: piece.baseline):
        if rows and piece.baseline - rows[-1][0].baseline < 0.4 * min(piece.size, rows[-1][0].size):
            rows[-1].append(piece)
        else:
            rows.append([piece])
    return [sorted(row, key=lambda piece: piece.left) for row in rows]


def rows_of(pages: Sequence[Page]) -> Iterator[Row]:
    """A page with too little text to show its gutter has that of the page before, if nothing crosses it."""
    gutter = None
    for page in pages:
        crossed = gutter is None or any(piece.left < gutter < piece.right for piece in page.pieces)
        gutter = _gutter(page.pieces) or (None if crossed else gutter)
        yield from _rows_of(page, gutter)


def _rows_of(page: Page, gutter: float | None) -> Iterator[Row]:
    for pieces in _columns(page.pieces, gutter):
        lines = [piece for piece in pieces if _is_prose(piece)] or pieces
        left, right = min(one.left for one in lines), sorted(one.right for one in lines)[len(lines) * 3 // 4]
        yield from (Row(page.number, row, left, right) for row in _by_baseline(pieces))


def _is_prose(piece: Piece) -> bool:
    return piece.width > _PROSE_WIDTH * piece.size


def _columns(pieces: Sequence[Piece], gutter: float | None) -> Iterator[Sequence[Piece]]:
    """What crosses the gutter parts the page into bands. In each, the left comes before the right."""
    if gutter is None:
        yield from [pieces] if pieces else []
        return
    bands: list[tuple[bool, list[Piece]]] = []
    for row in _by_baseline(pieces):
        across = _spans(row, gutter)
        if bands and bands[-1][0] and not across:
            across = _continues(bands[-1][1], row, gutter)
        if not bands or bands[-1][0] != across:
            bands.append((across, []))
        bands[-1][1].extend(row)
    for across, band in bands:
        if across:
            yield band
        else:
            for on_left in (True, False):
                side = [piece for piece in band if (piece.left < gutter) == on_left]
                yield from _columns(side, _gutter(side))


def _spans(row: Sequence[Piece], gutter: float) -> bool:
    """A row of a wide table has short cells on both sides, and may miss the gutter."""
    if any(piece.left < gutter < piece.right for piece in row):
        return True
    left = sum(piece.left < gutter for piece in row)
    return 1 < left < len(row) - 1 and not any(map(_is_prose, row))


def _continues(band: Sequence[Piece], row: Sequence[Piece], gutter: float) -> bool:
    """A wide paragraph's short last line, or a wide table's sparse row, follows closely in its size."""
    last = band[-1]
    close = row[0].baseline - last.baseline < 1.7 * last.size and abs(row[0].size - last.size) < 0.3
    return close and len({piece.left < gutter for piece in row if _is_prose(piece)}) < 2


def _gutter(pieces: Sequence[Piece]) -> float | None:
    """The place that most lines of prose stand beside each other at, with few lines across it meanwhile."""
    lines = [piece for piece in pieces if _is_prose(piece)]
    best, most = None, _FEWEST_COLUMN_LINES - 1
    for edge in sorted({round(line.left) - 2 for line in lines}):
        left, right = [one for one in lines if one.right < edge], [one for one in lines if one.left > edge]
        if min(len(left), len(right)) <= most:
            continue
        top = max(min(one.baseline for one in side) for side in (left, right))
        bottom = min(max(one.baseline for one in side) for side in (left, right))
        beside = min(sum(top - 6 <= one.baseline <= bottom + 6 for one in side) for side in (left, right))
        # In a table's rows there are short cells too.
        short = sum(top <= one.baseline <= bottom for one in pieces if not _is_prose(one))
        if beside > most and (len(left) + len(right)) * 2 > short:
            best, most = edge, beside
    return best
