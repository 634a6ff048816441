"""Records to verdicts."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from attrs import evolve, frozen

from pibench import digests, disk, storage
from pibench.banks import clusters_of, read_banks
from pibench.errors import Incomplete
from pibench.records import Record, Setup
from pibench.stages.imported import imported_attempts
from pibench.stages.setups import require_current
from pibench.study import Study
from pibench.tasks.attempt import Attempt
from pibench.tasks.item import Item, Trail, Verdict
from pibench.tasks.single_turn import SingleTurnItem

SCORE_DECIMALS = 9


@frozen
class Scored:
    attempt: Attempt
    cluster: str
    verdict: Verdict


@frozen
class Scores:
    """Every planned attempt, in the order of the protocol and the banks, and the seconds spent scoring.

    `journal` has all the records that were read, used or not, in their order.
    """

    attempts: list[Scored]
    seconds: float
    journal: Sequence[Record] = ()


def planned_attempts(
    study: Study, banks: Mapping[str, Sequence[Item]], setups: Mapping[str, Setup]
) -> Iterator[Attempt]:
    """Those of the imported arms, and of the arms in `setups`."""
    for arm in study.protocol.arms:
        if arm.outputs:
            yield from imported_attempts(study, banks, arm)
            continue
        for name, task in study.protocol.tasks.items():
            if arm.name in setups and arm.takes(name):
                for item in banks[name]:
                    yield Attempt(arm.name, name, task, item, setups[arm.name], Trail())


def finished_attempts(
    study: Study, banks: Mapping[str, Sequence[Item]], journal: Sequence[Record]
) -> list[Attempt]:
    """Refuses a run that is not complete."""
    setups = study.run().setups
    if absent := [arm.name for arm in study.protocol.generated_arms if arm.name not in setups]:
        raise Incomplete("The run is incomplete. Run `pibench infer`.", (f"{arm}: not run" for arm in absent))
    records, attempts = {record.request: record for record in journal}, []
    for attempt in planned_attempts(study, banks, setups):
        attempt.catch_up(records)
        attempts.append(attempt)
    if waiting := Counter((attempt.arm, attempt.task) for attempt in attempts if attempt.request):
        gaps = (f"{arm}: no answer to {count} of the {task} items" for (arm, task), count in waiting.items())
        raise Incomplete("The run is incomplete. Run `pibench infer`.", gaps)
    return attempts


def score(study: Study, wanted: Callable[[Attempt], bool] | None = None) -> Scores:
    """Score a complete run, or the `wanted` part of it, from its raw outputs. Writes nothing."""
    banks, journal = read_banks(study), study.records.read()
    attempts = list(filter(wanted, finished_attempts(study, banks, journal)))
    return evolve(judge(attempts, banks), journal=journal)


def judge(attempts: Sequence[Attempt], banks: Mapping[str, Sequence[Item]]) -> Scores:
    clusters = {name: clusters_of(items) for name, items in banks.items()}
    started, verdicts = time.perf_counter(), dict[object, Verdict]()

    def verdict_of(attempt: Attempt) -> Verdict:
        """Arms often give one question the same answer, which is then judged once."""
        trail = attempt.trail
        if not isinstance(attempt.item, SingleTurnItem):
            return attempt.item.score(trail)
        if (key := (id(attempt.item), trail.replies[0].text, trail.replies[0].finish_reason)) not in verdicts:
            verdicts[key] = attempt.item.score(trail)
        return verdicts[key]

    scored = [Scored(one, clusters[one.task][one.item.id], verdict_of(one)) for one in attempts]
    return Scores(scored, time.perf_counter() - started)


def verdict_lines(scores: Scores) -> Iterator[dict[str, Any]]:
    for scored in scores.attempts:
        attempt, verdict = scored.attempt, scored.verdict
        yield {
            "format": 1,
            "arm": attempt.arm,
            "task": attempt.task,
            "item": attempt.item.id,
            "cluster": scored.cluster,
            "outcome": verdict.outcome,
            "scores": {name: round(float(value), SCORE_DECIMALS) for name, value in verdict.scores.items()},
            "reason": verdict.reason,
            "clock_cut": attempt.trail.clock_cut,
            "answer_sha256": digests.of_value(
                [record.science() for record in attempt.records] or attempt.outputs
            ),
        }


def write_verdicts(study: Study) -> Scores:
    """Verdicts side by side are a comparison, so the plan must be locked first."""
    study.require_locked()
    require_current(study)
    scores = score(study)
    study.log(study.comparison_event, "score")
    disk.write(study.runs / "verdicts.jsonl", storage.lines_bytes(verdict_lines(scores)))
    return scores
