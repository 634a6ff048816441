"""Feed the recorded tokens through the bound model once, and test that it could have written them.

The limits are in nats. docs/replication.md says how they were measured.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

import attrs
from attrs import frozen

from pibench import progress
from pibench.backends import LocatedArm, loaded_together
from pibench.records import Record, Request
from pibench.stages.replicate.original import Original, Rig, Sample

if TYPE_CHECKING:
    from pibench.backends.local import LocalBackend, Rescored

# How far one log-probability may be from its record, or one token behind the model's own choice.
TOKEN_LIMIT = 0.75
# How far they may be from their records on average, over an answer's or an arm's tokens.
MEAN_LIMIT = 0.03
# Rounding averages out only over enough tokens, so a mean is taken as if it had this many more exact ones.
MEAN_SLACK_TOKENS = 40
# An adapter's records are also held against its base, for about this many tokens.
RIVAL_TOKENS = 500
# The base must be this many times further from the records than the adapter, for the two to be told apart.
CLEAR_MARGIN = 1.25


@frozen
class Answer:
    """One recorded output. `name` tells a person where it is."""

    name: str
    request: Request
    record: Record


@frozen(kw_only=True)
class ArmAudit:
    """`base_ratio` is how many times further the base alone is from the records than the adapter is."""

    arm: str
    answers: int
    tokens: int
    mean_error: float
    largest_error: float
    largest_gap: float
    base_ratio: float | None
    problems: tuple[str, ...]

    @property
    def base_ruled_out(self) -> bool:
        return self.base_ratio is None or self.base_ratio >= CLEAR_MARGIN


@frozen(kw_only=True)
class Audit:
    passed: bool
    engine: str
    sample: Sample | None
    arms: tuple[ArmAudit, ...]
    unverified_arms: tuple[str, ...]


def audit(original: Original, sample: Sample | None, rig: Rig) -> Audit:
    from pibench.backends.local import LocalBackend

    located, answers = {arm.name: arm for arm in original.arms(rig)}, dict[str, list[Answer]]()
    for attempt in original.attempts(sample):
        for turn, (request, record) in enumerate(zip(attempt.requests, attempt.records, strict=True), 1):
            here = attrs.evolve(request, setup=located[attempt.arm].setup)
            name = f"{attempt.task} {attempt.item.id}, turn {turn}"
            answers.setdefault(attempt.arm, []).append(Answer(name, here, record))
    arms = []
    for group in loaded_together([arm for arm in located.values() if arm.name in answers]):
        backend = LocalBackend(group, original.device(rig), rig.tuning)
        arms += [audit_arm(backend, arm, answers[arm.name]) for arm in group]
        del backend  # Free this model before the next one loads.
    engine = next(iter(located.values())).setup.numerics.engine
    return Audit(
        passed=not any(arm.problems for arm in arms),
        engine=engine,
        sample=sample,
        arms=tuple(arms),
        unverified_arms=original.unverified_arms,
    )


def audit_arm(backend: "LocalBackend", arm: LocatedArm, answers: Sequence[Answer]) -> ArmAudit:
    rescored: dict[int, Rescored] = {}
    with progress.bar(len(answers), arm.name) as bar:
        for at, one in backend.rescore([(answer.request, answer.record.token_ids) for answer in answers]):
            rescored[at] = one
            bar.update()
    problems = [f"{one.name}: {why}" for at, one in enumerate(answers) for why in _faults(one, rescored[at])]
    errors = [_errors(answer.record, rescored[at].record) for at, answer in enumerate(answers)]
    flat = [error for some in errors for error in some]
    if _cautious_mean(flat) > MEAN_LIMIT:
        problems.insert(0, f"its log-probabilities are {fmean(flat):.3f} from the model's, on average")
    ratio = _base_ratio(backend, answers, errors) if arm.adapter else None
    if ratio is not None and ratio < 1 / CLEAR_MARGIN:
        problems.insert(0, "its records fit the base without the adapter better than with it")
    return ArmAudit(
        arm=arm.name,
        answers=len(answers),
        tokens=len(flat),
        mean_error=fmean(flat or [0.0]),
        largest_error=max(flat, default=0.0),
        largest_gap=max((gap for one in rescored.values() for gap in one.gaps), default=0.0),
        base_ratio=ratio,
        problems=tuple(problems),
    )


def _errors(recorded: Record, found: Record) -> list[float]:
    return [abs(old - new) for old, new in zip(recorded.logprobs, found.logprobs, strict=False)]


def _cautious_mean(errors: Sequence[float]) -> float:
    return sum(errors) / (len(errors) + MEAN_SLACK_TOKENS)


def _faults(answer: Answer, rescored: "Rescored") -> Iterator[str]:
    recorded, found = answer.record, rescored.record
    if not rescored.possible or len(recorded.logprobs) != len(recorded.token_ids):
        yield "its tokens do not end where the budget and the end tokens say, or are not the model's"
        return
    for field in ("prompt_sha256", "prompt_tokens", "thinking_open", "finish_reason", "text"):
        if getattr(recorded, field) != getattr(found, field):
            yield f"its {field} does not follow from its prompt and tokens"
    for at, (error, gap) in enumerate(zip(_errors(recorded, found), rescored.gaps, strict=True)):
        if gap > TOKEN_LIMIT and answer.request.sampling is None:
            yield f"token {at + 1} is {gap:.2f} less likely than the model's own choice"
            return
        if error > TOKEN_LIMIT:
            yield f"token {at + 1} has the log-probability {found.logprobs[at]}, not {recorded.logprobs[at]}"
            return


def _base_ratio(backend: "LocalBackend", answers: Sequence[Answer], errors: Sequence[list[float]]) -> float:
    """A weak adapter can stay within the limits. Its base is a nearer yardstick, and needs no limit."""
    count = tokens = 0
    while count < len(answers) and tokens < RIVAL_TOKENS:
        tokens, count = tokens + len(errors[count]), count + 1
    given = [(answer.request, answer.record.token_ids) for answer in answers[:count]]
    base = sum(
        sum(_errors(answers[at].record, one.record)) for at, one in backend.rescore(given, adapted=False)
    )
    # On few tokens, rounding alone could make either side the nearer.
    slack = MEAN_LIMIT * MEAN_SLACK_TOKENS / 2
    return (base + slack) / (sum(map(sum, errors[:count])) + slack)
