"""A question that the study's own Python function judges."""

from collections.abc import Callable, Iterator
from random import Random
from typing import ClassVar

from attrs import Factory, asdict, frozen

import scoring
from pibench.errors import BadInput
from pibench.study.protocol import Task
from pibench.study.run import Ruling
from pibench.tasks.item import Exhibit, Probe
from pibench.tasks.question import QuestionItem
from pibench.tasks.single_turn import Judgement, blank_fields

_NO_SCORER = 'its task has no scorer; in protocol.json give it "scorer": "data/FILE.py:FUNCTION"'


@frozen
class _Judged:
    score: float
    reason: str
    valid: bool = True


@frozen(kw_only=True)
class CustomItem(QuestionItem):
    """As it stands in a bank. Only the function knows what `reference` and `row` mean."""

    kind = "custom"
    meanings: ClassVar = {"score": "the authors' own function says so"}
    audited = False

    reference: str
    row: dict[str, str] = Factory(dict)

    def judged_by(self, scorer: "Scorer") -> "CustomItem":
        return _JudgedItem(**asdict(self, recurse=False), scorer=scorer)

    def problems(self, task: Task) -> Iterator[str]:
        yield from blank_fields(prompt=self.prompt)
        if task.scorer is None:
            yield _NO_SCORER

    def judge(self, output: str) -> Judgement:
        raise BadInput(f"The item {self.id!r} cannot be scored: {_NO_SCORER}.")

    def show(self, answer: str | None) -> Exhibit:
        return Exhibit(question=self.prompt, reference=self.reference, answer=answer)

    def reference_outputs(self) -> tuple[str, ...]:
        return (self.reference,)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        return iter(())


Scorer = Callable[[CustomItem, str], Ruling]


@frozen(kw_only=True)
class _JudgedItem(CustomItem):
    scorer: Scorer

    def judge(self, output: str) -> Judgement:
        ruling = self.scorer(self, scoring.strip_markers(output))
        return _Judged(ruling.score, ruling.reason)
