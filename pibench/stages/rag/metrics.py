"""Each metric: its conversations with the judge, the texts that it embeds, and its formula."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import attrs
from attrs import frozen

from pibench.stages.rag import prompts
from pibench.tasks.attempt import Unanswered
from pibench.tasks.item import Talk
from scoring import rag

# Raise this with any change to a prompt, a formula or an output file.
VERSION = 1


class Judged(Protocol):
    @property
    def question(self) -> str: ...
    @property
    def ground_truth(self) -> str: ...
    @property
    def answer(self) -> str: ...
    @property
    def contexts(self) -> tuple[str, ...]: ...


@frozen
class Finding:
    """The judge's verdict on one statement, context or question. `figure` is a cosine."""

    text: str
    holds: bool
    reason: str = ""
    figure: float | None = None


Findings = Sequence[Sequence[Finding]]
Vectors = Mapping[str, Sequence[float]]


@frozen(kw_only=True)
class Metric:
    """`talks` give one list of findings each. `pairs` are the texts whose cosines become their figures."""

    talks: Callable[[Judged], list[Talk[list[Finding]]]] | None = None
    pairs: Callable[[Judged, Findings], list[tuple[str, str]]] | None = None
    formula: Callable[[Findings, Sequence[float]], float]
    words: tuple[str, str] = ("supported", "not supported")
    headings: tuple[str, ...] = ()

    @property
    def judged(self) -> bool:
        return self.talks is not None

    @property
    def embedded(self) -> bool:
        return self.pairs is not None

    @property
    def lowest(self) -> float:
        return -1.0 if self.embedded else 0.0

    def score(self, sample: Judged, findings: Findings, vectors: Vectors) -> tuple[float, Findings]:
        found = [
            rag.cosine(vectors[one], vectors[other])
            for one, other in (self.pairs(sample, findings) if self.pairs else ())
        ]
        if len(cosines := [one for one in found if one is not None]) < len(found):
            raise Unanswered("an embedding is zero")
        if cosines and findings:
            findings = [
                [attrs.evolve(one, figure=figure) for one, figure in zip(findings[0], cosines, strict=True)]
            ]
        return self.formula(findings, cosines), findings


def _supported(text: str, question: str | None, evidence: str) -> Talk[list[Finding]]:
    claims = yield from prompts.statements(text, question)
    verdicts = yield from prompts.verdicts(claims, evidence)
    return [
        Finding(claim, one["supported"], one["reason"]) for claim, one in zip(claims, verdicts, strict=True)
    ]


def _suggested(sample: Judged) -> Talk[list[Finding]]:
    return [
        Finding(one["question"], not one["noncommittal"])
        for one in (yield from prompts.questions(sample.answer))
    ]


def _useful(sample: Judged, rank: int) -> Talk[list[Finding]]:
    reply = yield from prompts.usefulness(sample.question, sample.ground_truth, sample.contexts[rank])
    return [Finding(f"Context {rank + 1}", reply["useful"], reply["reason"])]


def _recalled(sample: Judged) -> Talk[list[Finding]]:
    found = yield from prompts.attribution(sample.question, sample.ground_truth, "\n".join(sample.contexts))
    return [Finding(one["statement"], one["supported"], one["reason"]) for one in found]


def _holding(*findings: Sequence[Finding]) -> list[bool]:
    return [one.holds for some in findings for one in some]


METRICS = {
    "faithfulness": Metric(
        talks=lambda one: [_supported(one.answer, one.question, "\n".join(one.contexts))],
        formula=lambda findings, _: rag.supported_share(_holding(*findings)),
        headings=("The answer's statements, against the contexts",),
    ),
    "answer_relevancy": Metric(
        talks=lambda one: [_suggested(one)],
        pairs=lambda one, findings: [(one.question, guess.text) for guess in findings[0]],
        formula=lambda findings, cosines: rag.relevancy(cosines, [not one for one in _holding(*findings)]),
        words=("definite", "evasive"),
        headings=(
            "Whether the answer is definite, the question that it suggests, and its cosine to the real one",
        ),
    ),
    "context_precision": Metric(
        talks=lambda one: [_useful(one, rank) for rank in range(len(one.contexts))],
        formula=lambda findings, _: rag.average_precision(_holding(*findings)),
        words=("useful", "not useful"),
    ),
    "context_recall": Metric(
        talks=lambda one: [_recalled(one)],
        formula=lambda findings, _: rag.supported_share(_holding(*findings)),
        headings=("The ground truth's statements, against the contexts",),
    ),
    "factual_correctness": Metric(
        talks=lambda one: [
            _supported(one.answer, None, one.ground_truth),
            _supported(one.ground_truth, None, one.answer),
        ],
        formula=lambda findings, _: rag.claims_f1(*map(_holding, findings)),
        headings=(
            "The answer's claims, against the ground truth",
            "The ground truth's claims, against the answer",
        ),
    ),
    "semantic_similarity": Metric(
        pairs=lambda one, _: [(one.ground_truth, one.answer)], formula=lambda _, cosines: cosines[0]
    ),
}
