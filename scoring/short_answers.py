"""A short text against the accepted ones: as the whole answer, or as whole words within it."""

import re
from collections.abc import Sequence

from attrs import frozen

from scoring.answers import AnswerError, brief, strip_markers
from scoring.characters import ALPHABETIC, DIGIT, MARK, SPACE, normalised

_SPACES = re.compile(f"[{SPACE}]+")
# Other ways to type the same sign. Superscripts are not among them: 10² is not 102.
_AS_TYPED = (
    dict.fromkeys(map(ord, "‘’ʼ"), "'")
    | dict.fromkeys(map(ord, "“”"), '"')
    | dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013−－"), "-")
    | {wide: chr(wide - 0xFEE0) for wide in range(0xFF10, 0xFF5B) if chr(wide).isalnum()}
    | {0x2080 + digit: str(digit) for digit in range(10)}
)
_THOUSANDS = re.compile(r"(?<![0-9.,])[1-9][0-9]{0,2}(?:,[0-9]{3})++(?![0-9]|,[0-9])")
_D, _WORD = f"[{DIGIT}]", f"[{ALPHABETIC}{DIGIT}]"
_CONTEXT = 3
# How an accepted text starts, and what before it would make it the tail of something else.
_LEFT_EDGES = [
    (re.compile(start), re.compile(f"(?:{before})\\Z"))
    for start, before in [(f"[-.]?{_WORD}", _WORD), (_D, f"{_D}[.,/:]|(?<!{_WORD})[-.]")]
]
# How it ends, and what after it would make it the head of something else.
_RIGHT_EDGES = [
    (re.compile(f"{end}\\Z"), re.compile(after))
    for end, after in [(_WORD, f"{_WORD}|[{MARK}²³#]|\\+\\+"), (_D, f"[.,/:]{_D}")]
]


@frozen(kw_only=True)
class AnswerScore:
    """`valid`: there is one answer to judge."""

    valid: bool = False
    correct: bool = False
    reason: str


def score_exact(output: str, accepted: Sequence[str], match_case: bool = False) -> AnswerScore:
    """Spacing, one final full stop and the way a sign is typed or encoded do not count."""
    try:
        answer = strip_markers(output)
    except AnswerError as error:
        return AnswerScore(reason=str(error))
    if plain_text(answer, match_case) in {plain_text(text, match_case) for text in accepted}:
        return AnswerScore(valid=True, correct=True, reason="matches the reference")
    return AnswerScore(valid=True, reason=f"expected {_either(accepted)}, found {brief(answer)}")


def score_contains(output: str, accepted: Sequence[str], match_case: bool = False) -> AnswerScore:
    """An accepted text must not be a piece of a longer word or number: 25, -5 and 5.5 do not contain 5."""
    try:
        answer = plain_text(strip_markers(output), match_case)
    except AnswerError as error:
        return AnswerScore(reason=str(error))
    for text in accepted:
        if _occurs_whole(plain_text(text, match_case), answer):
            return AnswerScore(valid=True, correct=True, reason=f"contains {brief(text)}")
    return AnswerScore(valid=True, reason=f"does not contain {_either(accepted)}")


def plain_text(text: str, match_case: bool) -> str:
    text = _SPACES.sub(" ", text.translate(_AS_TYPED)).strip(" ")
    text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    if len(text) > 1 and text.endswith((".", "。")):
        text = text[:-1].rstrip(" ")
    return normalised("NFC", text if match_case else text.casefold())


def _occurs_whole(wanted: str, answer: str) -> bool:
    lefts = [before for start, before in _LEFT_EDGES if start.match(wanted)]
    rights = [after for end, after in _RIGHT_EDGES if end.search(wanted)]
    place = answer.find(wanted) if wanted else -1
    while place >= 0:
        begun_earlier = any(left.search(answer, max(place - _CONTEXT, 0), place) for left in lefts)
        if not begun_earlier and not any(right.match(answer, place + len(wanted)) for right in rights):
            return True
        place = answer.find(wanted, place + 1)
    return False


def _either(accepted: Sequence[str]) -> str:
    return " or ".join(map(brief, accepted))
