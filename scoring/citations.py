"""Quotes and their spans: half-open ranges of code points over the source exactly as stored."""

from collections.abc import Mapping
from typing import Any

from attrs import frozen

from scoring.answers import AnswerError, brief, parse_answer

_TYPE_NAMES = {str: "text", int: "a whole number", list: "a list"}
QUOTE_FIELDS = {"quote": str, "start": int, "end": int}


@frozen
class SpanCheck:
    """`verbatim`: the quote is somewhere in the source. `span_valid`: it is exactly at the given span."""

    verbatim: bool
    span_valid: bool
    error: str | None


@frozen(kw_only=True)
class CitationScore:
    """`valid`: the answer has the right fields. `located`: its valid span is the reference span."""

    valid: bool = False
    verbatim: bool = False
    span_valid: bool = False
    located: bool = False
    reason: str


def score_citation(output: str, source: str, start: int, end: int) -> CitationScore:
    try:
        answer = parse_object(output)
    except AnswerError as error:
        return CitationScore(reason=str(error))
    malformed = field_error(answer, QUOTE_FIELDS)
    span = check_span(source, answer.get("quote"), answer.get("start"), answer.get("end"))
    misplaced = span.error or place_error(answer, start, end)
    return CitationScore(
        valid=not malformed,
        verbatim=span.verbatim,
        span_valid=span.span_valid,
        located=not misplaced,
        reason=malformed or misplaced or "the quote is at the reference position",
    )


def check_span(source: str, quote: object, start: object, end: object) -> SpanCheck:
    if not isinstance(quote, str) or not quote.strip():
        return SpanCheck(False, False, "the quote is empty")
    if quote not in source:
        return SpanCheck(False, False, f"the quote {brief(quote)} is not in the source")
    if not (type(start) is int and type(end) is int and 0 <= start < end <= len(source)):
        span = f"{brief(start)}-{brief(end)}"
        return SpanCheck(True, False, f"{span} is not a span of a source with {len(source)} code points")
    if source[start:end] != quote:
        return SpanCheck(True, False, f"{start}-{end} holds {brief(source[start:end])}, not the quote")
    return SpanCheck(True, True, None)


def place_error(answer: Mapping[str, Any], start: int, end: int) -> str | None:
    if (answer["start"], answer["end"]) == (start, end):
        return None
    return f"expected the span {start}-{end}, found {answer['start']}-{answer['end']}"


def parse_object(output: str) -> dict[str, Any]:
    answer = parse_answer(output)
    if not isinstance(answer, dict):
        raise AnswerError("not_json", f"expected a JSON object, found {brief(answer)}")
    return answer


def field_error(answer: Mapping[str, Any], fields: Mapping[str, type]) -> str | None:
    for name, kind in fields.items():
        if name not in answer:
            return f"{name} is missing"
        if type(answer[name]) is not kind:
            return f"{name}: expected {_TYPE_NAMES[kind]}, found {brief(answer[name])}"
    return None
