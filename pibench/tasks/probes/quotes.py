"""Probes of citations and evidence cards."""

from collections.abc import Iterator, Mapping
from random import Random
from typing import Any

from pibench.tasks.item import Probe
from pibench.tasks.probes.syntax import probe, syntax_probes
from pibench.tasks.probes.values import unseen, without
from pibench.tasks.single_turn import SingleTurnItem, json_text

Answer = dict[str, Any]


def citation_probes(item: SingleTurnItem, text: str, answer: Answer, random: Random) -> Iterator[Probe]:
    yield from syntax_probes(item, answer, random)
    yield item.void("missing field", json_text(without(answer, random.choice(list(answer)))))
    yield item.void("offset as text", json_text(answer | {"end": str(answer["end"])}))
    yield item.void("offset as truth", json_text(answer | {"start": bool(answer["start"])}))
    for name, edit, verbatim, span_valid in _misplacements(text, answer, random):
        expected = {"valid": 1, "verbatim": verbatim, "span_valid": span_valid, "located": 0, "correct": 0}
        yield probe(
            name, answer | edit, **{key: expected[key] for key in item.score_names if key in expected}
        )


def _misplacements(text: str, answer: Answer, random: Random) -> Iterator[tuple[str, Answer, int, int]]:
    """Each edit with whether it leaves the quote verbatim, and whether the span still holds the quote."""
    quote, start, end = answer["quote"], answer["start"], answer["end"]
    yield "inclusive end", {"end": end - 1}, 1, 0
    yield "early start", {"start": start - random.randint(1, 3)}, 1, 0
    yield "negative start", {"start": start - len(text)}, 1, 0
    yield "offsets swapped", {"start": end, "end": start}, 1, 0
    yield "end past the source", {"quote": text[start:], "end": len(text) + random.randint(1, 9)}, 1, 0
    yield "invented quote", {"quote": quote + unseen(text)}, 0, 0
    yield "empty quote", {"quote": "", "end": start}, 0, 0
    if quote.swapcase() not in text:
        yield "quote in other case", {"quote": quote.swapcase()}, 0, 0
    if not quote.isascii():
        first, last = (len(text[:offset].encode(errors="surrogatepass")) for offset in (start, end))
        yield "byte offsets", {"start": first, "end": last}, 1, 0
    if quote[:-1].strip():
        yield "part of the quote", {"quote": quote[:-1], "end": end - 1}, 1, 1
    if quote != text:
        yield "the whole source", {"quote": text, "start": 0, "end": len(text)}, 1, 1
    for other in sorted({text.find(quote), text.rfind(quote)} - {start}):
        yield "another occurrence", {"start": other, "end": other + len(quote)}, 1, 1


def card_probes(
    item: SingleTurnItem, sources: Mapping[str, str], card: Answer, random: Random
) -> Iterator[Probe]:
    yield from citation_probes(item, sources[card["source_id"]], card, random)
    lost = {"source": 0, "located": 0, "quantities": 1, "correct": 0}
    yield probe("unknown source", card | {"source_id": unseen(sources)}, verbatim=0, span_valid=0, **lost)
    if others := [name for name in sources if name != card["source_id"]]:
        yield probe("another source", card | {"source_id": random.choice(others)}, **lost)
    listed = list(card["quantities"])
    yield item.right("quantities reordered", json_text(card | {"quantities": listed[::-1]}))
    yield item.void("quantity as a number", json_text(card | {"quantities": [*listed, 5]}))
    miscounted = {"located": 1, "quantities": 0, "correct": 0}
    yield probe("invented quantity", card | {"quantities": [*listed, f"7 {unseen(card)}"]}, **miscounted)
    if listed:
        literal = random.choice(listed)
        rest = [other for other in listed if other != literal]
        yield probe("missing quantity", card | {"quantities": rest}, **miscounted)
        if literal[:-1] not in listed:
            yield probe("quantity cut short", card | {"quantities": [*rest, literal[:-1]]}, **miscounted)
        for name, larger in _larger_quantities(literal, random):
            quote = " and ".join([larger, *(other for other in rest if literal not in other)])
            yield probe(name, card | {"quote": quote}, valid=1, quantities=0, correct=0)


def _larger_quantities(literal: str, random: Random) -> Iterator[tuple[str, str]]:
    """Other quantities of which the literal is only a piece."""
    if literal[0] in "0123456789":
        yield "quote has a digit in front", f"{random.randint(1, 9)}{literal}"
        yield "quote has a sign in front", random.choice("-−") + literal
        yield "quote has decimals", f"0.{literal}"
    if literal[-1].isascii() and literal[-1].isalpha():
        yield "quote has a longer unit", literal + random.choice(["m", "²", "/s", " s−1"])
