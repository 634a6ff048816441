"""What the recorded order of events means for the findings."""

from collections.abc import Iterator, Sequence

from pibench.stages.report.document import Prose
from pibench.stages.review.results import State
from pibench.study.events import RESULTS_SEEN, Event


def order_of_lock(events: Sequence[Event]) -> Prose:
    """Where the last lock, the one in force apart from amendments, stands among the events."""
    kinds = [event.kind for event in events]
    if "locked" not in kinds:
        return Prose("No event records when the analysis plan was locked.", "warning")
    place = len(kinds) - 1 - kinds[::-1].index("locked")
    before, after = set(kinds[:place]), set(kinds[place:])
    if not before.isdisjoint(RESULTS_SEEN):
        return Prose("The analysis plan was locked only after results had been seen.", "warning")
    if "inference_started" not in before:
        when = "before"
    else:
        when = "during" if "inference_finished" in after else "after"
    rest = " of the full study" if "trial_compared" in before else ""
    return Prose(
        f"The analysis plan was locked {when} inference, and before any comparison or unblinding{rest}."
    )


def blinding_warnings(events: Sequence[Event], state: State) -> Iterator[Prose]:
    kinds = [event.kind for event in events]
    if state in ("exported", "imported", "locked"):
        yield Prose(
            "A blinded review is under way, and this report names the arm behind every answer. "
            "Keep it from the reviewers until the review is unblinded.",
            "warning",
        )
    elif state == "unblinded" and "review_locked" in kinds:
        sealed = len(kinds) - 1 - kinds[::-1].index("review_locked")
        if "compared" in kinds[:sealed]:
            yield Prose(
                "The arms were compared before the review's scores were locked. "
                "The review was blind only if its reviewers did not see that comparison.",
                "warning",
            )
