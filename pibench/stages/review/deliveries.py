"""The answers that reviewers judge, each known by its content."""

from attrs import frozen

from pibench import digests, storage
from pibench.stages.score import Scores
from pibench.tasks.attempt import Attempt
from pibench.tasks.item import Exhibit


@frozen
class Delivery:
    """`digest` covers the item and the answer but not the arm. It is None when nothing was delivered."""

    attempt: Attempt
    exhibit: Exhibit
    digest: str | None


def deliveries_of(scores: Scores) -> list[Delivery]:
    """One for every attempt at an item of a reviewed kind."""
    return [_delivery(scored.attempt) for scored in scores.attempts if scored.attempt.item.reviewed]


def _delivery(attempt: Attempt) -> Delivery:
    exhibit = attempt.item.exhibit(attempt.trail)
    if exhibit.answer is None:
        return Delivery(attempt, exhibit, None)
    return Delivery(
        attempt, exhibit, digests.of_value([attempt.task, attempt.item.id, storage.plain(exhibit)])
    )
