"""Make the outputs again, from nothing, and compare them bit for bit."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Literal

from attrs import frozen

from pibench import environment
from pibench.backends import LocatedArm, loaded_together, open_backend
from pibench.banks import read_banks
from pibench.records import Numerics, Record
from pibench.stages.analysis import Analysis
from pibench.stages.drive import drive
from pibench.stages.replicate.original import Original, Rig, Sample
from pibench.stages.report import results_of
from pibench.stages.score import judge
from pibench.tasks.attempt import Attempt
from pibench.tasks.item import Trail

_EXCERPT = 30


@frozen(kw_only=True)
class Divergence:
    """Where an attempt first departs from its record. `turn` and `token` count from 1."""

    arm: str
    task: str
    item: str
    what: Literal["prompt", "token", "text", "log-probability"]
    turn: int
    token: int | None
    recorded: str
    found: str


@frozen(kw_only=True)
class Replication:
    """With a sample, the attempts that were not regenerated enter the conclusions as recorded."""

    identical: bool
    regenerated: int
    attempts: int
    unverified_arms: tuple[str, ...]
    sample: Sample | None
    recorded_digest: str
    results_digest: str
    divergences: tuple[Divergence, ...]
    environment: tuple[str, ...]
    changed_verdicts: int
    changed_conclusions: tuple[str, ...]


def regenerate(original: Original, sample: Sample | None, rig: Rig) -> Replication:
    study, chosen, arms = original.study, original.attempts(sample), original.arms(rig)
    setups = {arm.name: arm.setup for arm in arms}
    again = {
        one: Attempt(
            one.arm,
            one.task,
            study.protocol.tasks[one.task],
            one.item,
            setups[one.arm],
            Trail(clock_cut=one.trail.clock_cut, replay_clock=True),
        )
        for one in chosen
    }
    for group in loaded_together([arm for arm in arms if any(one.arm == arm.name for one in chosen)]):
        attempts = [one for one in again.values() if any(one.arm == arm.name for arm in group)]
        drive(attempts, open_backend(group, original.device(rig), rig.tuning), {})

    recorded = original.scores
    scores = judge([again.get(one.attempt, one.attempt) for one in recorded.attempts], read_banks(study))
    before, after = results_of(study, recorded), results_of(study, scores)
    divergences = tuple(filter(None, (_first_divergence(*pair) for pair in again.items())))
    verdicts = zip(recorded.attempts, scores.attempts, strict=True)
    return Replication(
        identical=not divergences,
        regenerated=len(again),
        attempts=len(recorded.attempts),
        unverified_arms=original.unverified_arms,
        sample=sample,
        recorded_digest=original.results_digest,
        results_digest=after.digest,
        divergences=divergences,
        environment=tuple(_environment_differences(original, arms)),
        changed_verdicts=sum(old.verdict.scores != new.verdict.scores for old, new in verdicts),
        changed_conclusions=tuple(_differences(_conclusions(before.analysis), _conclusions(after.analysis))),
    )


def _first_divergence(recorded: Attempt, found: Attempt) -> Divergence | None:
    """A token that differs says more than an earlier log-probability that does."""
    turns = list(enumerate(zip_longest(recorded.records, found.records), 1))
    for compare in (_different_output, _different_logprob):
        for turn, (old, new) in turns:
            if difference := compare(old, new):
                what, token, was, now = difference
                where = {"arm": recorded.arm, "task": recorded.task, "item": recorded.item.id}
                return Divergence(**where, what=what, turn=turn, token=token, recorded=was, found=now)
    return None


_Difference = tuple[Literal["prompt", "token", "text", "log-probability"], int | None, str, str]


def _first_difference(old: Sequence[object], new: Sequence[object]) -> int | None:
    return next((at for at, (a, b) in enumerate(zip_longest(old, new)) if a != b), None)


def _different_output(old: Record | None, new: Record | None) -> _Difference | None:
    if old is None or new is None or old.prompt_sha256 != new.prompt_sha256:
        return "prompt", None, old.prompt_sha256 if old else "none", new.prompt_sha256 if new else "none"
    start = max((_first_difference(old.text, new.text) or 0) - _EXCERPT, 0)

    def excerpt(record: Record) -> str:
        return repr(record.text[start : start + 2 * _EXCERPT])

    if (at := _first_difference(old.token_ids, new.token_ids)) is not None:
        was, now = (f"{list(one.token_ids[at : at + 1])} in {excerpt(one)}" for one in (old, new))
        return "token", at + 1, was, now
    if (old.text, old.finish_reason) != (new.text, new.finish_reason):
        return "text", None, f"{excerpt(old)} ({old.finish_reason})", f"{excerpt(new)} ({new.finish_reason})"
    return None


def _different_logprob(old: Record, new: Record) -> _Difference | None:
    if (at := _first_difference(old.logprobs, new.logprobs)) is None:
        return None
    return (
        "log-probability",
        at + 1,
        str(list(old.logprobs[at : at + 1])),
        str(list(new.logprobs[at : at + 1])),
    )


def _differences(recorded: Mapping[str, str], here: Mapping[str, str]) -> Iterator[str]:
    for name in {**recorded, **here}:
        if recorded.get(name) != here.get(name):
            yield f"{name}: recorded {recorded.get(name, 'none')}; here {here.get(name, 'none')}"


def _environment_differences(original: Original, arms: Sequence[LocatedArm]) -> Iterator[str]:
    def described(numerics: Numerics) -> dict[str, str]:
        return {"engine": f"{numerics.engine} {numerics.version}"} | numerics.depends_on

    run = original.study.run()
    makers = {record.session for scored in original.scores.attempts for record in scored.attempt.records}
    here = environment.describe() | described(arms[0].setup.numerics)
    numerics = described(run.setups[arms[0].name].numerics)
    lines = (_differences(one.environment | numerics, here) for one in run.sessions if one.id in makers)
    yield from dict.fromkeys(line for some in lines for line in some)


def _conclusions(analysis: Analysis) -> dict[str, str]:
    verdicts = {
        f"{one.comparison}, {one.endpoint}": one.result.verdict if one.result else "not evaluated"
        for one in analysis.contrasts
    }
    tests = {
        f"{one.comparison}, {one.endpoint} (confirmatory)": one.established or "not established"
        for one in analysis.tests
    }
    return verdicts | tests
