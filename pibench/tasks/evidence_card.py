"""Choosing a source, quoting the evidence in it, and copying out its quantities."""

from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import ClassVar

from attrs import asdict, frozen

import scoring
from pibench.records import Message
from pibench.study.protocol import Task
from pibench.tasks.item import Exhibit, Probe, Source, Span
from pibench.tasks.probes import card_probes
from pibench.tasks.single_turn import Judgement, SingleTurnItem, blank_fields, json_text
from pibench.tasks.sources import cited_spans, doi_key, quote_problems, source_problems

INSTRUCTION = (
    "Quote the exact evidence that answers the question. Reply with JSON only: "
    '{"source_id": "...", "quote": "...", "start": 0, "end": 0, "quantities": ["..."]}. '
    "start and end count characters of that source's text from 0, end excluded. "
    "quantities are the numbers asked for, each with its unit, as written in the quote."
)


@frozen(kw_only=True)
class Card:
    source_id: str
    quote: str
    start: int
    end: int
    quantities: tuple[str, ...]


@frozen(kw_only=True)
class EvidenceCardItem(SingleTurnItem):
    kind = "evidence_card"
    meanings: ClassVar = {
        "valid": "it has all the fields of a card",
        "source": "it names the right source",
        "verbatim": "its quote is in the source, word for word",
        "span_valid": "its offsets hold its quote",
        "located": "its quote and offsets are those of the reference",
        "quantities": "it lists the right quantities, each whole in its quote",
        "correct": "its place and its quantities are right",
    }

    sources: tuple[Source, ...]
    question: str
    reference: Card

    def cluster_keys(self) -> tuple[str, ...]:
        return tuple(doi_key(source.doi) for source in self.sources)

    def texts(self) -> tuple[str, ...]:
        return tuple(source.text for source in self.sources)

    def problems(self, task: Task) -> Iterator[str]:
        yield from blank_fields(question=self.question)
        for place, source in enumerate(self.sources):
            yield from source_problems(source, f"sources[{place}]")
        card, ids = self.reference, [source.id for source in self.sources]
        yield from (f"sources: {n} have the id {name!r}" for name, n in Counter(ids).items() if n > 1)
        if card.source_id in ids:
            yield from quote_problems(
                self.sources[ids.index(card.source_id)], card.quote, card.start, card.end
            )
        else:
            yield f"reference.source_id: expected one of {ids}, found {card.source_id!r}"
        for literal in card.quantities:
            if not scoring.quantity_in(card.quote, literal):
                yield f"reference.quantities: {literal!r} is not a whole quantity in the quote"

    def messages(self) -> tuple[Message, ...]:
        sources = (f"Source {source.id}:\n{source.text}" for source in self.sources)
        return (Message("user", "\n\n".join([INSTRUCTION, *sources, f"Question: {self.question}"])),)

    def judge(self, output: str) -> Judgement:
        return scoring.score_evidence_card(output, self._texts_by_id(), asdict(self.reference))

    def show(self, answer: str | None) -> Exhibit:
        return Exhibit(
            question=self.question,
            reference=self.reference_outputs()[0],
            answer=answer,
            sources=self.sources,
            reference_spans=(Span(self.reference.source_id, self.reference.start, self.reference.end),),
            cited_spans=cited_spans(answer, self._texts_by_id()),
        )

    def reference_outputs(self) -> tuple[str, ...]:
        return (json_text(asdict(self.reference)),)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        return card_probes(self, self._texts_by_id(), asdict(self.reference), random)

    def _texts_by_id(self) -> dict[str, str]:
        return {source.id: source.text for source in self.sources}
