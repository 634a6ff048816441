"""Bank lines that give a quote and its source, and leave the rest to be found."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from pibench import digests
from scoring.answers import brief

MAX_PLACES_LISTED = 10
_AROUND = 20


def complete(line: dict[str, Any]) -> list[str]:
    """Fill in a citation's or an evidence card's sources and span, and return what prevents that.

    A field of the wrong type is left as it is, for the reader to name.
    """
    if "source" in line:
        line["source"] = _source(line["source"], 1)
    several = isinstance(line.get("sources"), list)
    if several:
        line["sources"] = [_source(one, number) for number, one in enumerate(line["sources"], 1)]
    reference = line.get("reference")
    if isinstance(reference, str):
        line["reference"] = reference = {"quote": reference}
    blanks = {"start": 0, "end": 0} | ({"source_id": ""} if several else {})
    if not isinstance(reference, dict) or blanks.keys() <= reference.keys():
        return []
    line["reference"] = blanks | reference
    sources = line["sources"] if several else [line.get("source")]
    if not isinstance(quote := reference.get("quote"), str) or not all(map(_has_text, sources)):
        return []
    if not quote.strip():
        return ["reference.quote: expected some text, found none"]
    places = list(islice(_places(quote, sources, reference), MAX_PLACES_LISTED + 1))
    if len(places) != 1:
        return [f"reference.quote: {_problem(quote, sources, places)}"]
    line["reference"] = reference | {name: places[0][name] for name in blanks}
    return []


def _has_text(source: object) -> bool:
    return isinstance(source, dict) and isinstance(source.get("text"), str)


def _source(source: Any, number: int) -> Any:
    """Sources without a DOI are in one cluster when their text is the same."""
    if isinstance(source, str):
        source = {"text": source}
    if not _has_text(source):
        return source
    return {"id": f"S{number}", "doi": f"text:{digests.of_value(source['text'])[:16]}"} | source


def _places(quote: str, sources: list[Any], given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Where the quote is, as far as that agrees with what is given."""
    for source in sources:
        start = source["text"].find(quote)
        while start >= 0:
            place = {"source_id": source["id"], "start": start, "end": start + len(quote)}
            if all(given.get(name, value) == value for name, value in place.items()):
                yield place | {"text": source["text"]}
            start = source["text"].find(quote, start + 1)


def _problem(quote: str, sources: list[Any], places: list[dict[str, Any]]) -> str:
    if places:
        what = "start" if len(sources) == 1 else "source_id and start"
        return f"{brief(quote)} is at several places: {_listed(places)}. Lengthen it, or give its {what}"
    if elsewhere := list(islice(_places(quote, sources, {}), MAX_PLACES_LISTED + 1)):
        return f"{brief(quote)} is not at the place given, but at {_listed(elsewhere)}"
    return f"{brief(quote)} is not in the source. Copy it exactly, with its spacing and case"


def _listed(places: list[dict[str, Any]]) -> str:
    def described(source_id: object, start: int, end: int, text: str) -> str:
        before, after = text[max(start - _AROUND, 0) : start], text[end : end + _AROUND]
        return f"{source_id} {start}-{end} ({before + '[…]' + after!r})"

    shown = [described(**place) for place in places[:MAX_PLACES_LISTED]]
    return ", ".join(shown) + " and more" * (len(places) > MAX_PLACES_LISTED)
