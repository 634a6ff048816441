"""What the kinds of item that cite sources have in common."""

import re
from collections.abc import Iterator, Mapping

import scoring
from pibench.tasks.item import Source, Span
from pibench.tasks.single_turn import blank_fields
from scoring.citations import parse_object

_DOI_PREFIX = re.compile(r"https?://(dx\.)?doi\.org/|doi:\s*")


def doi_key(doi: str) -> str:
    """DOIs ignore case, and are often written as links."""
    key = doi.strip().lower()
    return key[prefix.end() :] if (prefix := _DOI_PREFIX.match(key)) else key


def source_problems(source: Source, path: str) -> Iterator[str]:
    return (f"{path}.{problem}" for problem in blank_fields(id=source.id, doi=source.doi, text=source.text))


def quote_problems(source: Source, quote: str, start: int, end: int) -> Iterator[str]:
    check = scoring.check_span(source.text, quote, start, end)
    if check.verbatim and not check.span_valid:
        found = source.text.find(quote)
        yield f"reference: {check.error}; the quote is first found at {found}-{found + len(quote)}"
    elif check.error:
        yield f"reference.quote: {check.error}"


def cited_spans(
    answer: str | None, sources: Mapping[str, str], source_id: str | None = None
) -> tuple[Span, ...]:
    """Where an answer points, right or wrong, provided that this lies inside a source."""
    try:
        cited = parse_object(answer or "")
    except scoring.AnswerError:
        return ()
    named, start, end = source_id or cited.get("source_id"), cited.get("start"), cited.get("end")
    if not (type(named) is str and type(start) is int and type(end) is int):
        return ()
    return (Span(named, start, end),) if 0 <= start < end <= len(sources.get(named, "")) else ()
