"""The items that one arm wins or loses against another, with both answers."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from attrs import frozen

from pibench.collector import collecting_rarely
from pibench.errors import BadInput
from pibench.stages.score import Scored, score
from pibench.stages.setups import require_current
from pibench.study import Study
from pibench.study.events import RESULTS_SEEN
from pibench.study.plan import Endpoint
from pibench.wording import counted, escaped

Side = Literal["wins", "losses"]


@frozen(kw_only=True)
class Answer:
    """`text` has no thinking or marker tokens. Where nothing was delivered, it is the last raw output."""

    arm: str
    score: float
    outcome: str
    reason: str
    text: str


@frozen(kw_only=True)
class ItemDiff:
    item: str
    question: str
    reference: str
    baseline: Answer
    candidate: Answer


@frozen(kw_only=True)
class Diff:
    """A win is an item on which the candidate has the higher score."""

    baseline: str
    candidate: str
    endpoint: str
    wins: tuple[ItemDiff, ...]
    losses: tuple[ItemDiff, ...]
    ties: int

    def describe(self, only: Side | None = None, limit: int | None = None, width: int | None = None) -> str:
        """At most `limit` items of each side, and `width` characters of each text."""
        lines = []
        for side, word, items in (("wins", "WIN", self.wins), ("losses", "LOSS", self.losses)):
            if only in (None, side):
                lines += [line for one in items[:limit] for line in _item_lines(word, one, width)]
                if unlisted := len(items) - len(items[:limit]):
                    lines += [f"{unlisted:,} more of the {side}: see them with --full.", ""]
        counts = f"wins {len(self.wins):,}, losses {len(self.losses):,}, ties {self.ties:,}"
        lines.append(f"{self.candidate} against {self.baseline} on {self.endpoint}: {counts}")
        return "\n".join(map(escaped, lines))


def _item_lines(word: str, one: ItemDiff, width: int | None) -> Iterator[str]:
    yield f"{word} {one.item}"
    yield from _quoted("question", one.question, width)
    yield from _quoted("reference", one.reference, width)
    for answer in (one.baseline, one.candidate):
        yield from _quoted(f"{answer.arm} scores {answer.score:g}: {answer.reason}", answer.text, width)
    yield ""


def _quoted(heading: str, text: str, width: int | None) -> Iterator[str]:
    """The bar keeps a line of a model's from passing for one of ours."""
    yield f"  {heading}"
    yield from (f"    | {line}" for line in re.split(r"\r?\n", text[:width]))
    if cut := len(text) - len(text[:width]):
        yield f"    and {counted(cut, 'more character')}"


@collecting_rarely()
def diff(
    study: str | Path = ".",
    *,
    baseline: str | None = None,
    candidate: str | None = None,
    endpoint: str | None = None,
) -> Diff:
    """Of a study, or of a report's folder or archive.

    What is not named comes from the plan: its first fitting comparison, and its main endpoint.
    """
    path = Path(study)
    if not (path.is_file() or (path / "manifest.json").exists()):
        return _diff(Study(path), baseline, candidate, endpoint)
    from pibench.stages.check import sealed_study

    with sealed_study(path) as (frozen_study, _):
        return _diff(frozen_study, baseline, candidate, endpoint)


def _diff(study: Study, baseline: str | None, candidate: str | None, named: str | None) -> Diff:
    study.require_locked()
    require_current(study)
    arms = _arms(study, baseline, candidate)
    endpoint = _endpoint(study, arms, named)
    covered = score(
        study, lambda one: one.arm in arms and one.task == endpoint.task and endpoint.covers(one.item.kind)
    ).attempts
    if not any(event.kind in (*RESULTS_SEEN, study.comparison_event) for event in study.events.read()):
        study.log(study.comparison_event, "diff")
    sides = ([one for one in covered if one.attempt.arm == arm] for arm in arms)
    pairs = list(zip(*sides, strict=True))
    changed = [
        _item(old, new, endpoint.score)
        for old, new in pairs
        if old.verdict.scores[endpoint.score] != new.verdict.scores[endpoint.score]
    ]
    return Diff(
        baseline=arms[0],
        candidate=arms[1],
        endpoint=endpoint.name,
        wins=tuple(one for one in changed if one.candidate.score > one.baseline.score),
        losses=tuple(one for one in changed if one.candidate.score < one.baseline.score),
        ties=len(pairs) - len(changed),
    )


def _arms(study: Study, baseline: str | None, candidate: str | None) -> tuple[str, str]:
    names = [arm.name for arm in study.protocol.arms]
    if unknown := [name for name in (baseline, candidate) if name is not None and name not in names]:
        raise BadInput(f"There is no arm {unknown[0]!r}. Choose from {names}.")
    pairs = [(one.baseline, one.candidate) for one in study.plan.comparisons]
    pairs += [(first, second) for first in names for second in names if first != second]
    for first, second in pairs:
        if baseline in (None, first) and candidate in (None, second):
            return first, second
    raise BadInput(f"A diff needs two different arms. The study has {names}.")


def _endpoint(study: Study, arms: Sequence[str], named: str | None) -> Endpoint:
    takers = [arm for arm in study.protocol.arms if arm.name in arms]
    usable = [
        one
        for one in study.plan.endpoints
        if one.source == "program" and all(arm.takes(one.task) for arm in takers)
    ]
    usable.sort(key=lambda one: one.name not in study.plan.confirmatory)
    for endpoint in usable:
        if named in (None, endpoint.name):
            return endpoint
    choices = [one.name for one in usable]
    raise BadInput(f"These arms share no endpoint {named!r} that a program scores. Choose from {choices}.")


def _item(baseline: Scored, candidate: Scored, score_name: str) -> ItemDiff:
    def answer(one: Scored) -> Answer:
        attempt, verdict = one.attempt, one.verdict
        text = attempt.item.exhibit(attempt.trail).answer
        return Answer(
            arm=attempt.arm,
            score=verdict.scores[score_name],
            outcome=verdict.outcome,
            reason=verdict.reason,
            text="".join(reply.text for reply in attempt.trail.replies[-1:]) if text is None else text,
        )

    item = baseline.attempt.item
    exhibit = item.exhibit(baseline.attempt.trail)
    return ItemDiff(
        item=item.id,
        question=exhibit.question,
        reference=exhibit.reference,
        baseline=answer(baseline),
        candidate=answer(candidate),
    )
