"""From glyphs and lines to text. NFKC is never applied to all of it, since that would flatten exponents."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

_CJK = "\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff60\U00020000-\U0003ffff"
# Ligatures, and the radicals that many Chinese fonts give for the characters that look the same.
_PLAIN = {
    code: unicodedata.normalize("NFKC", chr(code))
    for code in (*range(0xFB00, 0xFB07), *range(0x2F00, 0x2FD6))
}
# PDFium marks a hyphen at the end of a line.
_PLAIN |= {0x02: "-", 0xFFFE: "-", 0xAD: "-", 0x09: " ", 0xA0: " "}
_RAISED = dict(zip("0123456789+-−–=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ", strict=True))
_LOWERED = dict(zip("0123456789+-−=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎", strict=True))
_SAME_IN_ANY_POSITION = ", *∗†‡§®™°′″"
_UNREADABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd\ud800-\udfff\uffff]")
_SPACE_IN_CJK = re.compile(f"(?<=[{_CJK}]) +(?=[{_CJK}])|(?<= ) +")
_IS_CJK = re.compile(f"[{_CJK}]")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN_WORD = re.compile(r"([^\W\d_]{1,40})-\n([^\W\d_]+)")
_OPEN_ADDRESS = re.compile(r"(?:https?:|www\.|doi[:.])\S*[/._-]$")


def plain(text: str) -> str:
    """What has no Unicode value becomes U+FFFD."""
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if not text.isascii() else text
    return _UNREADABLE.sub("\ufffd", whole.translate(_PLAIN))


def scripted(text: str, shift: int) -> str:
    """Raised or lowered text in Unicode's own characters, or else as ^(...) or _(...)."""
    if not shift or not text:
        return text
    forms, mark = (_RAISED, "^") if shift > 0 else (_LOWERED, "_")
    if all(one in forms or one in _SAME_IN_ANY_POSITION for one in text):
        return "".join(forms.get(one, one) for one in text)
    return f"{mark}{text}" if len(text) == 1 else f"{mark}({text})"


def tidied(text: str) -> str:
    return _SPACE_IN_CJK.sub("", text).strip()


def is_cjk(character: str) -> bool:
    return bool(_IS_CJK.match(character))


class Joiner:
    """Joins a paragraph's lines. The document's own spelling decides about a hyphen between letters."""

    def __init__(self, lines: Iterable[str]) -> None:
        text = "\n".join(lines).lower()
        self._words = Counter(_WORD.findall(_BROKEN_WORD.sub(" ", text)))
        self._compounds = {pair for word in self._words if "-" in word for pair in pairwise(word.split("-"))}
        self._first_parts = {first for first, _ in self._compounds}

    def __call__(self, lines: Iterable[str]) -> str:
        joined: list[str] = []
        for line in lines:
            if joined:
                joined[-1] = self._ended(joined[-1], line)
            joined.append(line)
        return "".join(joined)

    def _ended(self, line: str, following: str) -> str:
        if is_cjk(line[-1]) or is_cjk(following[0]) or _OPEN_ADDRESS.search(line[-200:]):
            return line
        if line[-1] not in "-–—/" or line[-2:-1] in ("", " "):
            return line + " "
        broken = _BROKEN_WORD.search(
            f"{line[-41:].rpartition(' ')[2].rpartition('-')[0].rpartition('-')[2]}-\n{following[:40]}"
        )
        if line[-1] != "-" or not broken:
            return line
        if broken[2] in ("and", "or") and broken[1].lower() + broken[2] not in self._words:
            return line + " "  # As in "pre- and post-".
        return line if self._is_compound(*broken.groups()) else line[:-1]

    def _is_compound(self, first: str, second: str) -> bool:
        if second[0].isupper() != first.isupper():
            return True
        first, second = first.lower(), second.lower()
        if first + second in self._words:
            return False
        return (first, second) in self._compounds or (
            len(first) > 3
            and len(second) > 3
            and second in self._words
            and (first in self._words or first in self._first_parts)
        )
