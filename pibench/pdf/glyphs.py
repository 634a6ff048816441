"""A page's text layer as pieces, through PDFium."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium
from attrs import frozen

from pibench.pdf import typography
from pibench.pdf.document import Piece

# In units of the font's size.
_WIDE_GAP, _SPACE, _SCRIPT_SHIFT, _OTHER_LINE = 1.1, 0.15, 0.08, 0.6
_SCRIPT_SIZE = 0.86
# What tells the subsets of one font apart.
_SUBSET = re.compile(r"^[A-Z]{6}\+|\+[0-9a-f]{2}$")
_BREAKS = (0x0A, 0x0D, 0x20)

# A page has thousands of characters. With bare addresses, each call takes a third of the time.
_box_of = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    ctypes.cast(pdfium.FPDFText_GetLooseCharBox, ctypes.c_void_p).value or 0
)
_code_of = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_void_p, ctypes.c_int)(
    ctypes.cast(pdfium.FPDFText_GetUnicode, ctypes.c_void_p).value or 0
)


@frozen
class _Run:
    """Characters in one font that follow each other. `turns` is their direction, in quarter turns."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    font: str
    turns: int
    then_space: bool


def pieces_of(page: Any) -> tuple[list[Piece], float, float]:
    """With the page's width and height as it is read. Text across the page's main direction is left out."""
    text_page = page.get_textpage()
    try:
        runs = list(_runs(text_page.raw))
    finally:
        text_page.close()
    directions = Counter[int]()
    for run in runs:
        directions[run.turns] += len(run.text)
    turns = max(directions, key=directions.__getitem__, default=0)
    left, bottom, right, top = page.get_bbox()
    (x0, y0), (x1, y1) = _upright(left, bottom, turns), _upright(right, top, turns)
    pieces = list(_joined([run for run in runs if run.turns == turns]))
    for piece in pieces:
        piece.left, piece.right = piece.left - min(x0, x1), piece.right - min(x0, x1)
        piece.baseline -= min(y0, y1)
    return pieces, abs(x1 - x0), abs(y1 - y0)


def _upright(x: float, y: float, turns: int) -> tuple[float, float]:
    """Along the text, and down from it."""
    return ((x, -y), (y, x), (-x, y), (-y, -x))[turns]


def _runs(handle: Any) -> Iterator[_Run]:
    count, address = max(pdfium.FPDFText_CountChars(handle), 0), ctypes.cast(handle, ctypes.c_void_p).value
    codes = [_code_of(address, at) for at in range(count)]
    shown = [at for at, code in enumerate(codes) if code not in _BREAKS]
    if not shown:
        return
    boxes = np.zeros((len(shown), 4), np.float32)  # left, top, right, bottom
    for at, place in zip(shown, range(boxes.ctypes.data, boxes.ctypes.data + boxes.nbytes, 16), strict=True):
        _box_of(address, at, place)
    text = "".join(map(chr, np.minimum(codes, 0x10FFFF).tolist()))
    for start, stop in pairwise([0, *_run_starts(boxes), len(shown)]):
        first, last = shown[start], shown[stop - 1]
        # PDFium also makes up a space wherever the baseline moves.
        then_space = text[last + 1 : last + 2] == " " and not pdfium.FPDFText_IsGenerated(handle, last + 1)
        yield _run(
            handle,
            first,
            text[first : last + 1].replace("\r\n", " "),
            then_space,
            boxes[start].tolist(),
            boxes[stop - 1].tolist(),
        )


def _run_starts(boxes: Any) -> list[int]:
    """A loose box has its font's height, so the edges across the text stay the same within a run."""
    before, after = boxes[:-1], boxes[1:]
    same = np.abs(after - before) < 0.05
    height, width = after[:, 1] - after[:, 3], after[:, 2] - after[:, 0]
    level = same[:, 1] & same[:, 3] & (np.abs(after[:, 0] - before[:, 2]) < 0.7 * height)
    gap = np.minimum(np.abs(after[:, 3] - before[:, 1]), np.abs(after[:, 1] - before[:, 3]))
    sideways = same[:, 0] & same[:, 2] & (gap < 0.7 * width) & (height < 1.1 * width)
    return list((np.flatnonzero(~(level | sideways | same.all(axis=1))) + 1).tolist())


def _run(handle: Any, index: int, text: str, then_space: bool, first: list[float], last: list[float]) -> _Run:
    matrix, x, y = pdfium.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    font = ctypes.create_string_buffer(128)
    pdfium.FPDFText_GetMatrix(handle, index, matrix)
    pdfium.FPDFText_GetCharOrigin(handle, index, x, y)
    pdfium.FPDFText_GetFontInfo(handle, index, font, len(font), None)
    angle = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
    turns = round(angle) % 4 if abs(angle - round(angle)) < 0.1 else -1
    along = [_upright(box[at], box[at + 1], turns)[0] for box in (first, last) for at in (0, 2)]
    size = abs(pdfium.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.c, matrix.d)
    name = _SUBSET.sub("", font.value.decode("latin-1"))
    return _Run(
        text, min(along), max(along), _upright(x.value, y.value, turns)[1], size or 1, name, turns, then_space
    )


def _joined(runs: list[_Run]) -> Iterator[Piece]:
    start = largest = 0
    for at, run in enumerate(runs[1:], 1):
        size, gap = max(runs[largest].size, run.size), run.left - runs[at - 1].right
        if (
            abs(run.baseline - runs[largest].baseline) > _OTHER_LINE * size
            or not -2 * size < gap < _WIDE_GAP * size
        ):
            yield _piece(runs[start:at])
            start = largest = at
        elif run.size > runs[largest].size:
            largest = at
    if runs:
        yield _piece(runs[start:])


def _piece(runs: list[_Run]) -> Piece:
    top = max(run.size for run in runs)
    main = max((run for run in runs if run.size > _SCRIPT_SIZE * top), key=lambda run: len(run.text))
    parts: list[tuple[int, str]] = []
    for before, run in zip([runs[0], *runs], runs, strict=False):
        shift = (main.baseline - run.baseline) / main.size
        script = (
            (shift > _SCRIPT_SHIFT) - (shift < -_SCRIPT_SHIFT) if run.size < _SCRIPT_SIZE * main.size else 0
        )
        gap = (run.left - before.right) / main.size
        spaced = run is not before and (gap > _SPACE or before.then_space)
        if parts and parts[-1][0] == script:
            parts[-1] = (script, parts[-1][1] + " " * spaced + run.text)
        else:
            parts += [(0, " ")] * spaced + [(script, run.text)]
    text = "".join(typography.scripted(typography.plain(part), script) for script, part in parts)
    in_main_font = sum(len(run.text) for run in runs if run.font == main.font)
    font = main.font if in_main_font > 0.8 * sum(len(run.text) for run in runs) else ""
    return Piece(
        typography.tidied(text), runs[0].left, max(run.right for run in runs), main.baseline, main.size, font
    )
