"""A question whose answer is a number, with a unit and a tolerance if it needs them."""

from collections.abc import Iterator
from fractions import Fraction
from random import Random
from typing import ClassVar

from attrs import frozen

import scoring
from pibench.study.protocol import Task
from pibench.tasks import units
from pibench.tasks.item import Exhibit, Probe
from pibench.tasks.question import QuestionItem
from pibench.tasks.single_turn import Judgement, blank_fields
from scoring.numeric import MAX_NUMBER_LENGTH, allowed_error, parse_quantity


@frozen(kw_only=True)
class NumericItem(QuestionItem):
    kind = "numeric"
    meanings: ClassVar = {
        "valid": "it states one number",
        "correct": "the number and its unit are right, within the tolerance",
    }

    reference: str
    tolerance: str = "0"

    def problems(self, task: Task) -> Iterator[str]:
        yield from blank_fields(prompt=self.prompt)
        if parse_quantity(self.reference) is None:
            yield f"reference: expected one number and then any unit, like 2.5 MPa, found {self.reference!r}"
        if allowed_error(self.tolerance, Fraction(1)) is None:
            yield f"tolerance: expected an amount like 0.5, or a share like 2%, found {self.tolerance!r}"

    def judge(self, output: str) -> Judgement:
        return scoring.score_numeric(output, self.reference, self.tolerance, units.convert)

    def show(self, answer: str | None) -> Exhibit:
        within = "" if self.tolerance == "0" else f" (within {self.tolerance})"
        return Exhibit(question=self.prompt, reference=self.reference + within, answer=answer)

    def reference_outputs(self) -> tuple[str, ...]:
        return (self.reference,)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        wanted = parse_quantity(self.reference)
        allowed = allowed_error(self.tolerance, wanted.value) if wanted else None
        assert wanted is not None and allowed is not None
        other = random.randrange(1000)
        yield self.right("after working", f"First I take {other}.\nThat gives {self.reference}.")
        yield self.right("stated, then more", f"The answer is {self.reference}.\nI checked {other} times.")
        yield self.void("no number", "I cannot tell.")
        yield self.void("two numbers", f"{other} or {self.reference}")
        values = {
            "at the tolerance": wanted.value + random.choice([-1, 1]) * allowed,
            "past the tolerance": wanted.value + allowed + Fraction(1, 10**6),
            "other sign": -wanted.value,
            "ten times": 10 * wanted.value,
        }
        for name, value in values.items():
            if len(str(value)) <= MAX_NUMBER_LENGTH:
                correct = abs(value - wanted.value) <= allowed
                yield Probe(name, (f"{value} {wanted.unit}",), {"valid": 1, "correct": correct})
        if wanted.unit and len(str(wanted.value)) <= MAX_NUMBER_LENGTH:
            yield Probe("no unit", (str(wanted.value),), {"valid": 1, "correct": 0})
