"""What a study found, and the digest that is equal whenever that is."""

from collections.abc import Iterator
from typing import Any

import attrs

from pibench import digests, storage
from pibench.stages.analysis import Analysis, analyse
from pibench.stages.review import ReviewResults, review_results
from pibench.stages.score import Scores
from pibench.study import Study

SCORE_DECIMALS = 9
# Sentences about the figures. They change with a review's progress, while the figures do not.
_WORDING = ("not_evaluated", "no_interval", "conclusion")


@attrs.frozen(kw_only=True)
class Results:
    """`verdicts` is the content of verdicts.jsonl."""

    digest: str
    analysis: Analysis
    review: ReviewResults
    verdicts: bytes


def results_of(study: Study, scores: Scores) -> Results:
    """Writes and logs nothing. No timing, host, event, session or version enters the digest."""
    review = review_results(study, scores)
    analysis = analyse(study, scores, review)
    verdicts = storage.lines_bytes(_verdict_lines(scores))
    setups = {scored.attempt.arm: scored.attempt.setup for scored in scores.attempts}
    science = {
        "lock": study.lock().files,
        "arms": {
            arm: [setup.weights, setup.config, setup.tokenizer, setup.template, setup.adapter]
            for arm, setup in setups.items()
        },
        "verdicts": digests.of_bytes(verdicts),
        "review": storage.plain([review.items, review.agreement]),
        "analysis": attrs.asdict(analysis, filter=attrs.filters.exclude(*_WORDING)),
    }
    return Results(digest=digests.of_value(science), analysis=analysis, review=review, verdicts=verdicts)


def _verdict_lines(scores: Scores) -> Iterator[dict[str, Any]]:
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
            "answer_sha256": digests.of_value([record.science() for record in attempt.records]),
        }
