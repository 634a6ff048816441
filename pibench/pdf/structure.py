"""From rows in reading order to headings, paragraphs and tables."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import define

from pibench.pdf import tables
from pibench.pdf.document import Block
from pibench.pdf.layout import Row
from pibench.pdf.typography import Joiner, is_cjk

_NUMBERED = re.compile(r"(\d{1,2}(?:\.\d{1,2}){0,4})\.?\s+[^\W\d]")
_BOLD = re.compile(r"(?i)bold|black|heavy|demi|-medi\b|cmbx|\.BI?\b")
_CODE_FONT = re.compile(r"(?i)mono|courier|cmtt|consol")
_AFFILIATION = re.compile("[¹²³⁴-⁹],")
_TWO_SENTENCES = re.compile(r"[a-z]{3}\. [A-Z]|。")
_CAPTION = re.compile(r"(?i)(table|fig(ure|\.)?|表|図|图) ?S?\d")
_LIST_ITEM = re.compile(r"[•●▪◦❒■□–] |\[\d+\] |\d{1,3}\. [A-Z]")
# A tick on a figure's axis, or an equation's number.
_STRAY_NUMBER = re.compile(r"[\W\d]{1,6}")
_SENTENCE_ENDS = ".!?:。！？：」"
_LONGEST_HEADING = 200
_LARGE = 1.12
# How many paragraphs, such as a figure's labels and caption, may stand inside one that goes on after them.
_LONGEST_INTERRUPTION = 80


@define
class _Body:
    """The size and the fonts of the running text."""

    size: float
    fonts: set[str]

    def lacks_font_of(self, row: Row) -> bool:
        return row.main.font not in self.fonts


@define
class _Draft:
    kind: Any
    rows: list[Row]

    @property
    def size(self) -> float:
        return self.rows[0].main.size

    @property
    def text(self) -> str:
        return " ".join(row.text for row in self.rows)


def blocks_of(rows: Sequence[Row]) -> list[Block]:
    sizes, fonts = Counter[float](), Counter[str]()
    for piece in (piece for row in rows for piece in row.pieces):
        sizes[round(piece.size, 1)] += len(piece.text)
        fonts[piece.font] += len(piece.text)
    usual_fonts = {"", *(font for font, count in fonts.items() if count > fonts.total() / 5)}
    body = _Body(max(sizes, key=sizes.__getitem__, default=0.0), usual_fonts)
    drafts: list[_Draft] = []
    for is_table, some in tables.split_off_tables(rows):
        drafts += [_Draft("table", list(some))] if is_table else _paragraphs(some, body)
    _mark_headings(drafts, body)
    drafts = _rejoined([draft for draft in drafts if not _STRAY_NUMBER.fullmatch(draft.text)])
    join, levels, numbers = Joiner(row.text for row in rows), _levels(drafts), Counter[int]()
    blocks = []
    for draft in drafts:
        numbers[page := draft.rows[0].page] += 1
        blocks.append(
            Block(
                id=f"p{page}-{numbers[page]}",
                kind=draft.kind,
                text=tables.text_of(draft.rows)
                if draft.kind == "table"
                else join(row.text for row in draft.rows),
                page_start=page,
                page_end=draft.rows[-1].page,
                level=levels.get(id(draft), 0),
            )
        )
    return blocks


def _paragraphs(rows: Sequence[Row], body: _Body) -> Iterator[_Draft]:
    start = 0
    for at in range(1, len(rows) + 1):
        if at == len(rows) or _starts_anew(rows[at - 1], rows[at], at - start, body):
            yield _Draft("paragraph", list(rows[start:at]))
            start = at


def _is_full(row: Row) -> bool:
    return row.right - row.pieces[-1].right < 0.15 * (row.right - row.left)


def _is_bare_heading(row: Row, following: Row) -> bool:
    """Some journals set a subheading in the font of the text. Only its short, open line gives it away."""
    flush = abs(row.pieces[0].left - row.left) < 2 and abs(following.pieces[0].left - row.left) < 2
    capitals = row.text[0].isupper() and following.text[0].isupper() and row.text[-1].isalpha()
    return flush and capitals and len(row.pieces) == 1 and not _is_full(row) and _is_full(following)


def _starts_anew(before: Row, row: Row, lines_so_far: int, body: _Body) -> bool:
    size, step = before.main.size, row.main.baseline - before.main.baseline
    pitch = 2.0 if is_cjk(row.text[0]) or is_cjk(before.text[-1]) else 1.6
    if row.page != before.page or not 0 < step < pitch * size or abs(row.main.size - size) > 0.1 * size:
        return True
    if size > _LARGE * body.size:
        return False
    if lines_so_far == 1 and _is_bare_heading(before, row):
        return True
    ended = before.text[-1] in _SENTENCE_ENDS
    other_font = before.main.font != row.main.font and (body.lacks_font_of(before) or body.lacks_font_of(row))
    opens = lines_so_far == 1 and not body.lacks_font_of(row)
    if other_font and (ended or opens or not _is_full(before)) and not row.text[0].islower():
        return True
    indented = row.pieces[0].left - before.pieces[0].left > 0.6 * size and lines_so_far > 1
    listed = bool(_LIST_ITEM.match(row.text)) and (ended or not _is_full(before) or not row.text[0].isdigit())
    return listed or (ended and (indented or not _is_full(before)))


def _looks_like_heading(draft: _Draft, following: _Draft | None, body: _Body) -> bool:
    text, own_font = draft.text, all(map(body.lacks_font_of, draft.rows))
    if (
        draft.kind != "paragraph"
        or len(text) > _LONGEST_HEADING
        or _CAPTION.match(text)
        or text[-1] in ".,;。、」"
        or _TWO_SENTENCES.search(text)
    ):
        return False
    if sum(map(str.isalpha, text)) < max(2, len(text) // 2) or text[0].islower() or not text[0].isalnum():
        return False
    if len(_AFFILIATION.findall(text)) > 1 or _CODE_FONT.search(draft.rows[0].main.font):
        return False
    numbered = (
        bool(_NUMBERED.match(text)) and len(draft.rows) < 3 and ("." in text.split()[0][:-1] or own_font)
    )
    bare = (
        following is not None and len(draft.rows) == 1 and _is_bare_heading(draft.rows[0], following.rows[0])
    )
    stands_out = own_font or text.isupper() or numbered or bare
    return draft.size > _LARGE * body.size or (draft.size > 0.85 * body.size and stands_out)


def _mark_headings(drafts: Sequence[_Draft], body: _Body) -> None:
    """From the end, since a heading has prose or another heading after it. A figure's label has not."""
    following: _Draft | None = None
    for draft in reversed(drafts):
        leads_on = (
            following
            and not _CAPTION.match(following.text)
            and (following.kind != "paragraph" or len(following.text) > 30)
        )
        if (leads_on or _NUMBERED.match(draft.text)) and _looks_like_heading(draft, following, body):
            draft.kind = "heading"
        following = draft


def _rejoined(drafts: Sequence[_Draft]) -> list[_Draft]:
    """A paragraph that breaks off at the foot of a column goes on in the next, after any figure or table."""
    kept: list[_Draft] = []
    for draft in drafts:
        if draft.kind == "paragraph" and (open_one := _broken_off(kept, draft)):
            open_one.rows += draft.rows
        else:
            kept.append(draft)
    return kept


def _broken_off(kept: Sequence[_Draft], draft: _Draft) -> _Draft | None:
    first = draft.rows[0]
    if _CAPTION.match(first.text) or _LIST_ITEM.match(first.text):
        return None
    for earlier in reversed(kept[-_LONGEST_INTERRUPTION:]):
        last = earlier.rows[-1]
        if earlier.kind == "heading" or first.page - last.page > 3:
            return None
        same_font = earlier.kind == "paragraph" and abs(earlier.size - draft.size) < 0.05 * draft.size
        if (
            same_font and not _CAPTION.match(earlier.rows[0].text) and last.main.width > 10 * last.main.size
        ) or (same_font and earlier is kept[-1]):
            moved = (
                first.page != last.page or first.main.baseline < last.main.baseline or earlier is not kept[-1]
            )
            goes_on = (
                _is_full(last)
                and last.text[-1] not in _SENTENCE_ENDS
                and (len(first.text) > 25 or first.text[-1] in _SENTENCE_ENDS)
            )
            return earlier if moved and goes_on else None
    return None


def _levels(drafts: Sequence[_Draft]) -> dict[int, int]:
    """By its number if it has one, or else by how prominent its font is among those that recur."""

    def look(draft: _Draft) -> tuple[bool, float, bool]:
        return draft.text.isupper(), round(draft.size * 2) / 2, bool(_BOLD.search(draft.rows[0].main.font))

    headings = [draft for draft in drafts if draft.kind == "heading"]
    recurring = [one for one, count in Counter(map(look, headings)).items() if count > 1]
    return {
        id(draft): found[1].count(".") + 1
        if (found := _NUMBERED.match(draft.text))
        else 1 + sum(one > look(draft) for one in recurring)
        for draft in headings
    }
