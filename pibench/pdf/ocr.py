"""The pieces of a scanned page, through RapidOCR and the models that come with it."""

from functools import cache
from importlib.util import find_spec
from statistics import median
from typing import Any

from pibench.pdf import typography
from pibench.pdf.document import Piece

ADVICE = 'it is a scan. To read scans, run in pibench\'s folder: pip install ".[ocr]"'
_LONGEST_SIDE_PIXELS = 2000


def available() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


@cache
def _reader() -> Any:
    from rapidocr import RapidOCR

    # Its guess at each line's direction turns some upright lines over, and they are then lost.
    return RapidOCR(params={"Global.log_level": "error", "Global.use_cls": False})


def pieces_of(page: Any) -> list[Piece]:
    """Boxes vary too much to tell fonts apart, so all text of about one height gets one size."""
    scale = _LONGEST_SIDE_PIXELS / max(page.get_size())
    found = _reader()(page.render(scale=scale).to_pil())
    lines = (
        [(text, box / scale) for text, box in zip(found.txts, found.boxes, strict=True) if text.strip()]
        if found.txts
        else []
    )
    heights = [float(box[3, 1] - box[0, 1]) for _, box in lines]
    usual = median(heights) if heights else 0
    return [
        Piece(
            typography.tidied(typography.plain(text)),
            float(box[:, 0].min()),
            float(box[:, 0].max()),
            float(box[:, 1].mean()),
            0.8 * (height if height > 2 * usual else usual),
        )
        for (text, box), height in zip(lines, heights, strict=True)
    ]
