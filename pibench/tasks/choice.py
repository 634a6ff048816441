"""A multiple-choice question. Its options keep their order."""

from collections.abc import Iterator
from random import Random
from string import ascii_uppercase
from typing import ClassVar

from attrs import frozen

import scoring
from pibench.study.protocol import Task
from pibench.tasks.item import Exhibit, Probe
from pibench.tasks.question import QuestionItem
from pibench.tasks.single_turn import Judgement, blank_fields

INSTRUCTION = "Answer with the letter of one option."


@frozen(kw_only=True)
class ChoiceItem(QuestionItem):
    """Without `choices`, the prompt lists the options itself."""

    kind = "choice"
    meanings: ClassVar = {"valid": "it states one option", "correct": "it states the right option"}

    choices: tuple[str, ...] = ()
    reference: str

    @property
    def letters(self) -> list[str]:
        return list(ascii_uppercase[: len(self.choices) or None])

    def problems(self, task: Task) -> Iterator[str]:
        yield from blank_fields(prompt=self.prompt)
        yield from blank_fields(**{f"choices[{place}]": text for place, text in enumerate(self.choices)})
        if len(self.choices) == 1 or len(self.choices) > len(ascii_uppercase):
            yield f"choices: expected 2 to {len(ascii_uppercase)} options, found {len(self.choices)}"
        elif self.reference not in self.letters:
            yield f"reference: expected a letter from A to {self.letters[-1]}, found {self.reference!r}"

    def question(self) -> str:
        options = "\n".join(map("{}. {}".format, ascii_uppercase, self.choices))
        return f"{self.prompt}\n\n{options}\n\n{INSTRUCTION}" if options else self.prompt

    def judge(self, output: str) -> Judgement:
        return scoring.score_choice(output, self.choices or [""] * len(self.letters), self.reference)

    def show(self, answer: str | None) -> Exhibit:
        return Exhibit(question=self.question(), reference=self.reference, answer=answer)

    def reference_outputs(self) -> tuple[str, ...]:
        return (self.reference,)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        right = self.reference
        wrong = random.choice([letter for letter in self.letters if letter != right])
        missed = {"valid": 1.0, "correct": 0.0}
        yield self.right("in a sentence", f"The answer is ({right}).")
        yield self.right("in Japanese", f"答えは{right}です。")
        yield self.right("corrected to the reference", f"Answer: ({wrong})\nFinal answer: ({right})")
        yield Probe("another option", (wrong,), missed)
        yield Probe("corrected away", (f"Answer: ({right})\nFinal answer: ({wrong})",), missed)
        yield self.void("two options", f"The answer is {right} or {wrong}.")
        yield self.void("letters inside words", "Cannot decide. Both Are Doubtful.")
