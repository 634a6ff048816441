"""What a parser finds, and what it finds it in."""

import re
from typing import Literal

from attrs import define, field, frozen

UNREADABLE = "\ufffd"
_DOI = re.compile(r"\b10\.\d{4,9}/[^\s\"<>，。、]+")


@frozen(kw_only=True)
class Block:
    """Pages count from 1. Only a heading has a `level`."""

    id: str
    kind: Literal["heading", "paragraph", "table"]
    text: str
    page_start: int
    page_end: int
    level: int = 0


@frozen(kw_only=True)
class Parsed:
    """`skipped` says why a page gave no text. The text of `flawed_pages` has U+FFFD for some characters."""

    blocks: list[Block]
    pages: int
    doi: str | None
    skipped: dict[int, str] = field(factory=dict)
    ocr_pages: list[int] = field(factory=list)

    @property
    def flawed_pages(self) -> list[int]:
        return sorted({block.page_start for block in self.blocks if UNREADABLE in block.text})


@define
class Piece:
    """Text on one baseline with no wide gap in it, in points from the top left.

    `font` is that of nearly all of it.
    """

    text: str
    left: float
    right: float
    baseline: float
    size: float
    font: str = ""

    @property
    def width(self) -> float:
        return self.right - self.left


@frozen
class Page:
    number: int
    width: float
    height: float
    pieces: list[Piece]


def doi_in(text: str) -> str | None:
    """The first one, without the punctuation that follows it in a sentence."""
    if not (found := _DOI.search(text)):
        return None
    doi = found[0].rstrip(".,;:]")
    return doi[:-1] if doi.count(")") > doi.count("(") else doi
