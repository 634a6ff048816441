"""Where two versions of a file part."""

import io
from itertools import islice, zip_longest
from pathlib import Path

MAX_LINES = 5
HEAD, AROUND = 110, 40  # bytes


def differing_lines(path: Path, recomputed: bytes) -> list[str]:
    with path.open("rb") as file:
        pairs = enumerate(zip_longest(file, io.BytesIO(recomputed), fillvalue=b""), 1)
        differing = list(islice(((number, *pair) for number, pair in pairs if pair[0] != pair[1]), MAX_LINES))
    lines = []
    for number, found, expected in differing:
        at = next(place for place, pair in enumerate(zip_longest(found, expected)) if pair[0] != pair[1])
        lines += [f"  line {number} has: {_excerpt(found, at)}", f"  recomputed: {_excerpt(expected, at)}"]
    return lines


def _excerpt(line: bytes, at: int) -> str:
    """The line's start, which names its item or row, and the place where it differs."""
    if at > HEAD + AROUND:
        line, at = line[:HEAD] + b" ... " + line[at - AROUND : at + AROUND], HEAD + AROUND
    return line[: max(HEAD, at + AROUND)].decode(errors="replace").strip() or "(nothing)"
