"""A question whose answer is one JSON value."""

from collections.abc import Iterator
from random import Random
from typing import Any

from attrs import frozen

import scoring
from pibench.records import Message
from pibench.study.protocol import Task
from pibench.tasks.item import Exhibit, Probe
from pibench.tasks.probes import value_probes
from pibench.tasks.single_turn import Judgement, SingleTurnItem, blank_fields, group_keys, json_text
from scoring import references

INSTRUCTION = "Reply with JSON only."


@frozen(kw_only=True)
class JsonItem(SingleTurnItem):
    kind = "json"
    score_names = ("valid", "coverage", "correct")

    case_groups: tuple[str, ...] = ()
    prompt: str
    reference: Any

    def cluster_keys(self) -> tuple[str, ...]:
        return group_keys(self.case_groups)

    def texts(self) -> tuple[str, ...]:
        return (self.prompt,)

    def problems(self, task: Task) -> Iterator[str]:
        yield from blank_fields(prompt=self.prompt)
        yield from references.reference_problems(self.reference, "reference")

    def messages(self) -> tuple[Message, ...]:
        return (Message("user", f"{INSTRUCTION}\n\n{self.prompt}"),)

    def judge(self, output: str) -> Judgement:
        return scoring.score_json(output, self.reference)

    def show(self, answer: str | None) -> Exhibit:
        return Exhibit(question=self.prompt, reference=json_text(self.reference), answer=answer)

    def reference_outputs(self) -> tuple[str, ...]:
        return (json_text(references.example(self.reference)),)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        return value_probes(self, self.reference, random)
