"""From a model's raw output to its answer. Wrappers are removed; nothing is repaired."""

import json
import math
import re
from collections import Counter
from typing import Any, Literal

from scoring.characters import SPACE

Reason = Literal["not_json", "duplicate_key", "empty", "unfinished_thinking"]

MAX_NESTING = 100
END_MARKERS = (
    "<|im_end|>",
    "<|endoftext|>",
    "<end_of_turn>",
    "<eos>",
    "</s>",
    "<|eot_id|>",
    "<|end_of_text|>",
    "<|end|>",
)

_OPEN, _CLOSE = "<think>", "</think>"
_JSON_SPACE = " \t\r\n"
_BLANK = re.compile(f"[{SPACE}]*+")
_STARTS_AS_JSON = re.compile(r'[{\["]|```|~~~')
_TAG = re.compile(r"</?think>")
_STRING_OR_TAG = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|</?think>')
_FENCE = re.compile(r"(`{3,}+|~{3,}+)(?:[ \t]*+[A-Za-z][A-Za-z0-9+-]*+[ \t\r]*+\n|(?i:json))?")
# Matched against the reversed text, since a search for a suffix would start again at every marker.
_REVERSED_ENDING = re.compile(f"(?:[{_JSON_SPACE}]|{'|'.join(re.escape(m[::-1]) for m in END_MARKERS)})*+")


class AnswerError(ValueError):
    """An output that holds no usable answer."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def strip_markers(output: str) -> str:
    """The output without one leading think block, its trailing end markers and surrounding space."""
    text = _after_thinking(output.lstrip(_JSON_SPACE))
    ending = _REVERSED_ENDING.match(text[::-1])
    text = text[: len(text) - (ending.end() if ending else 0)].lstrip(_JSON_SPACE)
    if _BLANK.fullmatch(text):
        raise AnswerError("empty", "the answer is empty")
    return text


def parse_answer(output: str) -> Any:
    """The one strict JSON value that the output consists of, inside at most one code fence."""
    text = _unfence(strip_markers(output))
    if _BLANK.fullmatch(text):
        raise AnswerError("empty", "the code fence is empty")
    too_deep = AnswerError("not_json", f"the JSON nests deeper than {MAX_NESTING} levels")
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        # The decoder's own wording and positions vary between Python versions.
        raise AnswerError("not_json", "the answer is not one valid JSON value") from error
    except RecursionError:
        raise too_deep from None
    if _depth(value) > MAX_NESTING:
        raise too_deep
    return value


def _after_thinking(text: str) -> str:
    if text.startswith(_OPEN):
        _, closed, answer = text.partition(_CLOSE)
        if not closed:
            raise AnswerError("unfinished_thinking", "the think block is never closed")
        return answer
    if _CLOSE not in text:
        return text
    # A template may open the block itself, which leaves only the closing tag in the output.
    for found in (_STRING_OR_TAG if _STARTS_AS_JSON.match(text) else _TAG).finditer(text):
        if found[0] == _OPEN:
            break
        if found[0] == _CLOSE:
            return text[found.end() :]
    return text


def _unfence(text: str) -> str:
    opening = _FENCE.match(text)
    if opening and text.endswith(opening[1], opening.end()):
        return text[opening.end() : -len(opening[1])]
    return text


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, count)] = Counter(key for key, _ in pairs).most_common(1)
        raise AnswerError("duplicate_key", f"the key {brief(key)} appears {count} times")
    return value


def _float(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise AnswerError("not_json", f"{brief(literal)} is not a finite double-precision number")
    return number


def _integer(literal: str) -> int:
    _float(literal)  # Bounds the length: converting digits to an int takes quadratic time.
    return int(literal)


_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique_keys, parse_float=_float, parse_int=_integer, parse_constant=_float
)


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while containers := [part for part in level if isinstance(part, dict | list)]:
        depth += 1
        level = [
            child for part in containers for child in (part.values() if isinstance(part, dict) else part)
        ]
    return depth


def brief(value: object, limit: int = 60) -> str:
    """A value as JSON, short enough to stand in a reason."""
    text = json.dumps(value, ensure_ascii=False)
    return printable(text if len(text) <= limit else text[: limit - 1] + "…")


def printable(text: str) -> str:
    """A JSON escape can make a lone surrogate, which no UTF-8 file could hold."""
    return text.encode(errors="backslashreplace").decode()
