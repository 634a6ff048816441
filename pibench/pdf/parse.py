"""The local parser."""

import re
from pathlib import Path
from typing import Any

import pypdfium2

from pibench.errors import BadInput
from pibench.pdf import glyphs, layout, ocr, structure
from pibench.pdf.document import UNREADABLE, Page, Parsed, Piece, doi_in

MAX_PAGES = 20_000
MAX_PIECES_A_PAGE = 20_000
# A page with a larger share of characters that have no Unicode value is not used.
_MOST_UNREADABLE = 0.05
# A scan may carry a stamp or a page number as text.
_FEWEST_CHARACTERS = 50
_REFERENCES = re.compile(r"(?i)(\d+\.? )?(references?|bibliography|literature cited|参考文献|参考資料)")


def parse(path: Path) -> Parsed:
    """Raises BadInput, with only the reason, for a file of which no page can be used."""
    try:
        with pypdfium2.PdfDocument(path) as document:
            return _parse(document)
    except pypdfium2.PdfiumError as error:
        raise BadInput(
            "it is encrypted" if "password" in str(error).lower() else f"it is no readable PDF: {error}"
        ) from None
    except OSError as error:
        raise BadInput(f"it cannot be read: {error}") from None


def _parse(document: Any) -> Parsed:
    if len(document) > MAX_PAGES:
        raise BadInput(f"it has more than {MAX_PAGES:,} pages, which is the limit")
    pages, skipped, scanned = [], {}, []
    for number in range(1, len(document) + 1):
        page = document[number - 1]
        pieces, width, height = glyphs.pieces_of(page)
        text = "".join(piece.text for piece in pieces)
        garbled = text.count(UNREADABLE) > _MOST_UNREADABLE * len(text)
        if garbled or (len(text) < _FEWEST_CHARACTERS and _is_mostly_image(page)):
            if ocr.available():
                pieces, (width, height) = ocr.pieces_of(page), page.get_size()
                scanned.append(number)
            else:
                skipped[number] = "its fonts do not say which characters they show" if garbled else ocr.ADVICE
        if len(pieces) > MAX_PIECES_A_PAGE:
            skipped[number] = f"it has more than {MAX_PIECES_A_PAGE:,} pieces of text"
        if number not in skipped:
            pages.append(Page(number, width or 1, height or 1, [piece for piece in pieces if piece.text]))
        page.close()
    blocks = structure.blocks_of(list(layout.rows_of(layout.without_running_text(pages))))
    if not blocks:
        raise BadInput(next(iter(skipped.values()), "it holds no text"))
    doi = _own_doi(document, pages[0].pieces if pages[0].number == 1 else [])
    return Parsed(blocks=blocks, pages=len(document), doi=doi, skipped=skipped, ocr_pages=scanned)


def _is_mostly_image(page: Any) -> bool:
    boxes = (image.get_bounds() for image in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))
    width, height = page.get_size()
    return bool(
        sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) > 0.5 * width * height
    )


def _own_doi(document: Any, first_page: list[Piece]) -> str | None:
    """From the metadata, or else from the first page before any list of references."""
    texts = [document.get_metadata_value(key) for key in ("doi", "Subject")]
    for piece in first_page:
        if is_references(piece.text):
            break
        texts.append(piece.text)
    return next(filter(None, map(doi_in, texts)), None)


def is_references(heading: str) -> bool:
    return bool(_REFERENCES.fullmatch(heading.strip()))
