"""A word-boundary index that needs no dictionary, so that it is the same everywhere."""

import re

from scoring.characters import CJK_PUNCTUATION, HAN, HANGUL, HIRAGANA, KATAKANA, MARK, PUNCTUATION, SPACE

_LETTERS = f"[^{SPACE}{PUNCTUATION}{CJK_PUNCTUATION}{HAN}{HIRAGANA}{KATAKANA}{HANGUL}]++"
_WORD = re.compile(
    f"(?:{_LETTERS}(?:[.'’]{_LETTERS}|(?<=[0-9]),(?=[0-9]){_LETTERS})*+"
    f"|[{KATAKANA}][{KATAKANA}{MARK}]*+|[{HANGUL}]++|[^{SPACE}])[{MARK}]*+"
)


def word_spans(text: str) -> list[tuple[int, int]]:
    """Half-open code-point spans that cover everything but white space.

    A word is a run of letters and digits (with the stops inside 0.5, 1,200 and it's), of katakana, or of
    hangul. Each Chinese character, hiragana and punctuation mark stands alone.
    """
    return [word.span() for word in _WORD.finditer(text)]


def word_index(text: str) -> str:
    """Every word as `word@start-end`: two tokens a word besides the word itself and its digits."""
    return " ".join(f"{text[start:end]}@{start}-{end}" for start, end in word_spans(text))
