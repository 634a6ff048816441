"""A question whose answer is one JSON value."""

from collections.abc import Iterator
from random import Random
from typing import Any, ClassVar

from attrs import frozen

import scoring
from pibench.study.protocol import Task
from pibench.tasks.item import Exhibit, Probe
from pibench.tasks.probes import value_probes
from pibench.tasks.question import QuestionItem
from pibench.tasks.single_turn import Judgement, blank_fields, json_text
from scoring import references

INSTRUCTION = "Reply with JSON only."


@frozen(kw_only=True)
class JsonItem(QuestionItem):
    kind = "json"
    meanings: ClassVar = {
        "valid": "it is strict JSON",
        "coverage": "it has every required field (a share counts)",
        "correct": "it equals the reference",
    }

    reference: Any

    def problems(self, task: Task) -> Iterator[str]:
        yield from blank_fields(prompt=self.prompt)
        yield from references.reference_problems(self.reference, "reference")

    def question(self) -> str:
        return f"{INSTRUCTION}\n\n{self.prompt}"

    def texts(self) -> tuple[str, ...]:
        return (self.prompt,)

    def judge(self, output: str) -> Judgement:
        return scoring.score_json(output, self.reference)

    def show(self, answer: str | None) -> Exhibit:
        return Exhibit(question=self.prompt, reference=json_text(self.reference), answer=answer)

    def reference_outputs(self) -> tuple[str, ...]:
        return (json_text(references.example(self.reference)),)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        return value_probes(self, self.reference, random)
