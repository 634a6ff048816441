"""Free text. The program sees only that there is an answer; its content is left to review."""

from collections.abc import Iterator
from random import Random
from typing import ClassVar

from attrs import frozen

from pibench.study.protocol import Task
from pibench.tasks.item import Exhibit, Probe
from pibench.tasks.question import QuestionItem
from pibench.tasks.single_turn import blank_fields


@frozen
class Delivery:
    valid: bool = True
    delivered: bool = True
    reason: str = "not empty; the content is left to review"


@frozen(kw_only=True)
class TextItem(QuestionItem):
    kind = "text"
    meanings: ClassVar = {"delivered": "it is complete and not empty, whatever it says"}
    reviewed = True

    reference: str

    def problems(self, task: Task) -> Iterator[str]:
        return blank_fields(prompt=self.prompt, reference=self.reference)

    def judge(self, output: str) -> Delivery:
        return Delivery()

    def show(self, answer: str | None) -> Exhibit:
        return Exhibit(question=self.prompt, reference=self.reference, answer=answer)

    def reference_outputs(self) -> tuple[str, ...]:
        return (self.reference,)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        yield self.right("unrelated text", f"I would rather talk about {random.randrange(1000)} bicycles.")
        yield self.void("only wide spaces", "\u3000\u00a0" * random.randint(1, 4))
