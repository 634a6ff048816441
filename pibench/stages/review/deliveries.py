"""The answers that reviewers judge, each known by its content."""

from attrs import frozen

from pibench import digests, storage
from pibench.stages.score import Scored, Scores
from pibench.tasks.attempt import Attempt
from pibench.tasks.item import Exhibit


@frozen
class Delivery:
    """`digest` covers the item and the answer but not the arm. It is None when nothing was delivered."""

    attempt: Attempt
    exhibit: Exhibit
    digest: str | None


def is_reviewed(attempt: Attempt) -> bool:
    return attempt.item.reviewed


def deliveries_of(scores: Scores) -> list[Delivery]:
    """One for every attempt at an item of a reviewed kind."""
    return [_delivery(scored) for scored in scores.attempts if is_reviewed(scored.attempt)]


def _delivery(scored: Scored) -> Delivery:
    """Text that was cut off or refused is a failure, as it is for the program."""
    attempt, exhibit = scored.attempt, scored.attempt.item.exhibit(scored.attempt.trail)
    if scored.verdict.outcome != "answered":
        return Delivery(attempt, exhibit, None)
    return Delivery(
        attempt, exhibit, digests.of_value([attempt.task, attempt.item.id, storage.plain(exhibit)])
    )
