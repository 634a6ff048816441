"""The four local tools. Each is a function of the item and its arguments."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from importlib import metadata
from typing import Any

from attrs import frozen

import scoring
from pibench.tasks import units
from pibench.tasks.item import Span
from pibench.tasks.workflow.inputs import Inputs
from pibench.tasks.workflow.quantities import written

SEARCH_HITS = 3
CONVERSION_DIGITS = 6
DENSITY_DIGITS = 4

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|\Z)", re.DOTALL)


class Refusal(Exception):
    """A tool's reason for returning nothing."""


@frozen
class Finding:
    """`roundings` are the ways in which a claim may write a calculated value."""

    text: str
    spans: tuple[Span, ...] = ()
    roundings: tuple[str, ...] = ()


@frozen
class Tool:
    """`version` goes up whenever some request would get another result."""

    version: int
    parameters: dict[str, str]
    run: Callable[[Inputs, Mapping[str, Any]], Finding]


def locate(inputs: Inputs, source_id: str, quote: str) -> Span:
    """The one place of a verbatim quote."""
    text = inputs.text_of(source_id)
    if text is None:
        raise Refusal("there is no such source")
    start = text.find(quote)
    if not scoring.check_span(text, quote, start, start + len(quote)).span_valid:
        raise Refusal(f"the quote is not verbatim in {source_id}")
    if text.find(quote, start + 1) >= 0:
        raise Refusal(f"the quote occurs more than once in {source_id}; quote more")
    return Span(source_id, start, start + len(quote))


def place(span: Span) -> str:
    return f"{span.source_id} {span.start}-{span.end}"


def _find_span(inputs: Inputs, arguments: Mapping[str, Any]) -> Finding:
    span = locate(inputs, arguments["source"], arguments["quote"])
    return Finding(place(span), (span,))


def _search(inputs: Inputs, arguments: Mapping[str, Any]) -> Finding:
    """Rank sentences by their query words. A word in n sentences counts 1/n; ties keep their order."""
    query = _words(arguments["query"])
    shared = {span: _words(inputs.quote(span)) & query for span in _sentences(inputs)}
    spread = Counter(word for words in shared.values() for word in words)
    weights = {span: sum(Fraction(1, spread[w]) for w in words) for span, words in shared.items() if words}
    hits = sorted(weights, key=lambda span: -weights[span])[:SEARCH_HITS]
    if not hits:
        raise Refusal("no sentence matches")
    return Finding(" ".join(f'{span.source_id} "{inputs.quote(span)}"' for span in hits), tuple(hits))


def _sentences(inputs: Inputs) -> Iterator[Span]:
    for source in inputs.sources:
        yield from (Span(source.id, *found.span()) for found in _SENTENCE.finditer(source.text))


def _words(text: str) -> set[str]:
    words = (text[start:end].lower() for start, end in scoring.word_spans(text))
    return {word for word in words if word[0].isalnum()}


def _convert(_: Inputs, arguments: Mapping[str, Any]) -> Finding:
    value, source, target = arguments["value"], arguments["from"], arguments["to"]
    try:
        result = units.convert(value, source, target)
    except units.UnitError as error:
        raise Refusal(str(error)) from None
    roundings = _roundings(result, CONVERSION_DIGITS, target)
    return Finding(f"{value} {source} = {roundings[0]}", roundings=roundings)


def _density(inputs: Inputs, arguments: Mapping[str, Any]) -> Finding:
    for structure in inputs.structures:
        if structure.id == arguments["structure"]:
            roundings = _roundings(structure.density(), DENSITY_DIGITS, "g/cm³", "g/cm3", "g/cm^3")
            return Finding(f"density of {structure.id} = {roundings[0]}", roundings=roundings)
    raise Refusal("that is not a verified structure")


def _roundings(value: float, digits: int, *spellings: str) -> tuple[str, ...]:
    every = (f"{written(value, kept)} {unit}" for kept in range(digits, 1, -1) for unit in spellings)
    return tuple(dict.fromkeys(every))


TOOLS = {
    "search": Tool(1, {"query": "string"}, _search),
    "find_span": Tool(1, {"source": "string", "quote": "string"}, _find_span),
    "convert": Tool(1, {"value": "number", "from": "string", "to": "string"}, _convert),
    "density": Tool(1, {"structure": "string"}, _density),
}

DECLARATIONS = [
    {
        "name": name,
        "parameters": {
            "type": "object",
            "properties": {parameter: {"type": kind} for parameter, kind in tool.parameters.items()},
            "required": list(tool.parameters),
        },
    }
    for name, tool in TOOLS.items()
]

VERSIONS = {name: str(tool.version) for name, tool in TOOLS.items()} | {"pint": metadata.version("pint")}
