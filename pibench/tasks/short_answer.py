"""A question with a short text as its answer, or several that are accepted."""

from abc import abstractmethod
from collections.abc import Iterator
from random import Random
from typing import ClassVar

from attrs import frozen

import scoring
from pibench.study.protocol import Task
from pibench.tasks.item import Exhibit, Probe
from pibench.tasks.question import QuestionItem
from pibench.tasks.single_turn import blank_fields
from scoring.short_answers import AnswerScore, plain_text


@frozen(kw_only=True)
class ShortAnswerItem(QuestionItem):
    reference: str
    also_accepted: tuple[str, ...] = ()
    match_case: bool = False

    @property
    def accepted(self) -> tuple[str, ...]:
        return (self.reference, *self.also_accepted)

    @abstractmethod
    def judge(self, output: str) -> AnswerScore: ...

    def problems(self, task: Task) -> Iterator[str]:
        yield from blank_fields(prompt=self.prompt, reference=self.reference)
        for text in self.also_accepted:
            if not self.judge(text).correct:
                yield f"also_accepted: {text!r} would not be accepted as an answer"

    def show(self, answer: str | None) -> Exhibit:
        return Exhibit(question=self.prompt, reference="\nor: ".join(self.accepted), answer=answer)

    def reference_outputs(self) -> tuple[str, ...]:
        return (self.reference,)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        yield from (self.right("another accepted answer", text) for text in self.also_accepted)
        yield self.right("wider spacing", self.reference.replace(" ", " \u00a0"))
        if self.reference[-1].isalnum():
            yield self.right("full stop", self.reference + ".")
        if self.reference.isascii() and self.reference.isalpha() and not self.also_accepted:
            yield (self.void if self.match_case else self.right)("other case", self.reference.swapcase())
        yield from self._unless_related("unrelated text", f"zq{random.randrange(1000)}")
        if self.reference.isascii() and self.reference.isalnum():
            yield from self._unless_related("longer word", self.reference + random.choice("xs7"))
            yield from self._unless_related("digit in front", f"{random.randint(1, 9)}{self.reference}")
        if self.reference.isascii() and self.reference.isdigit() and not self.also_accepted:
            yield self.void("sign in front", random.choice("-−") + self.reference)
            yield self.void("decimals", f"{self.reference}.{random.randint(1, 9)}")

    def _unless_related(self, name: str, output: str) -> Iterator[Probe]:
        if output.casefold() not in (plain_text(text, match_case=False) for text in self.accepted):
            yield self.void(name, output)


@frozen(kw_only=True)
class ExactItem(ShortAnswerItem):
    kind = "exact"
    meanings: ClassVar = {"correct": "it is an accepted text, and no more"}

    def judge(self, output: str) -> AnswerScore:
        return scoring.score_exact(output, self.accepted, self.match_case)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        yield from super().content_probes(random)
        yield from self._unless_related("within a sentence", f"It is {self.reference} I think")


@frozen(kw_only=True)
class ContainsItem(ShortAnswerItem):
    kind = "contains"
    meanings: ClassVar = {"correct": "it holds an accepted text, as whole words"}

    def judge(self, output: str) -> AnswerScore:
        return scoring.score_contains(output, self.accepted, self.match_case)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        yield from super().content_probes(random)
        yield self.right("within a sentence", f"It is {self.reference} I think")
