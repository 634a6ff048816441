"""An evidence card: a source, a quote with its span, and the quantities in that quote."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen

from scoring.answers import AnswerError, brief
from scoring.citations import QUOTE_FIELDS, check_span, field_error, parse_object, place_error
from scoring.quantities import quantity_in

_FIELDS = {"source_id": str, **QUOTE_FIELDS, "quantities": list}


@frozen(kw_only=True)
class CardScore:
    """`verbatim` and `span_valid` are judged in the source that the card names, right or wrong."""

    valid: bool = False
    source: bool = False
    verbatim: bool = False
    span_valid: bool = False
    located: bool = False
    quantities: bool = False
    correct: bool = False
    reason: str


def score_evidence_card(output: str, sources: Mapping[str, str], reference: Mapping[str, Any]) -> CardScore:
    """`sources` gives each text by its id. `reference` is a card."""
    try:
        card = parse_object(output)
    except AnswerError as error:
        return CardScore(reason=str(error))
    if malformed := field_error(card, _FIELDS):
        return CardScore(reason=malformed)
    if not all(isinstance(literal, str) for literal in card["quantities"]):
        return CardScore(reason=f"quantities: expected a list of texts, found {brief(card['quantities'])}")
    named, wanted = card["source_id"], reference["source_id"]
    wrong_source = None if named == wanted else f"expected the source {brief(wanted)}, found {brief(named)}"
    span = check_span(sources.get(named, ""), card["quote"], card["start"], card["end"])
    misplaced = wrong_source or span.error or place_error(card, reference["start"], reference["end"])
    miscounted = _quantity_error(card["quote"], card["quantities"], reference["quantities"])
    return CardScore(
        valid=True,
        source=not wrong_source,
        verbatim=span.verbatim,
        span_valid=span.span_valid,
        located=not misplaced,
        quantities=not miscounted,
        correct=not misplaced and not miscounted,
        reason=misplaced or miscounted or "matches the reference",
    )


def _quantity_error(quote: str, listed: Sequence[str], wanted: Sequence[str]) -> str | None:
    if set(listed) != set(wanted):
        return f"expected the quantities {brief(wanted)}, found {brief(listed)}"
    for literal in wanted:
        if not quantity_in(quote, literal):
            return f"{brief(literal)} is not a whole quantity in the quote"
    return None
