"""Finding the words that answer a question, and their position, with an index at hand."""

from collections.abc import Iterator
from random import Random
from typing import ClassVar

from attrs import asdict, frozen

import scoring
from pibench.records import Message
from pibench.study.protocol import Task
from pibench.tasks.item import Exhibit, Probe, Source, Span
from pibench.tasks.probes import citation_probes
from pibench.tasks.single_turn import Judgement, SingleTurnItem, blank_fields, json_text
from pibench.tasks.sources import cited_spans, doi_key, quote_problems, source_problems

INSTRUCTION = (
    "Quote the exact words of the source that answer the question. "
    'Reply with JSON only: {"quote": "...", "start": 0, "end": 0}. '
    "The index lists word@start-end: give the start of your first word and the end of your last."
)


@frozen(kw_only=True)
class Quote:
    quote: str
    start: int
    end: int


@frozen(kw_only=True)
class CitationItem(SingleTurnItem):
    kind = "citation"
    meanings: ClassVar = {
        "valid": "it has a quote and two offsets",
        "verbatim": "its quote is in the source, word for word",
        "span_valid": "its offsets hold its quote",
        "located": "its quote and offsets are those of the reference",
    }

    source: Source
    question: str
    reference: Quote

    def cluster_keys(self) -> tuple[str, ...]:
        return (doi_key(self.source.doi),)

    def texts(self) -> tuple[str, ...]:
        return (self.source.text,)

    def problems(self, task: Task) -> Iterator[str]:
        yield from blank_fields(question=self.question)
        yield from source_problems(self.source, "source")
        yield from quote_problems(self.source, self.reference.quote, self.reference.start, self.reference.end)

    def messages(self) -> tuple[Message, ...]:
        text = self.source.text
        parts = [f"Source:\n{text}", f"Index:\n{scoring.word_index(text)}", f"Question: {self.question}"]
        return (Message("user", "\n\n".join([INSTRUCTION, *parts])),)

    def judge(self, output: str) -> Judgement:
        return scoring.score_citation(output, self.source.text, self.reference.start, self.reference.end)

    def show(self, answer: str | None) -> Exhibit:
        return Exhibit(
            question=self.question,
            reference=self.reference_outputs()[0],
            answer=answer,
            sources=(self.source,),
            reference_spans=(Span(self.source.id, self.reference.start, self.reference.end),),
            cited_spans=cited_spans(answer, {self.source.id: self.source.text}, self.source.id),
        )

    def reference_outputs(self) -> tuple[str, ...]:
        return (json_text(asdict(self.reference)),)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        return citation_probes(self, self.source.text, asdict(self.reference), random)
