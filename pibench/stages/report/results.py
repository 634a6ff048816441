"""What a study found, and the digest that is equal whenever that is."""

import attrs

from pibench import digests, storage
from pibench.stages.analysis import Analysis, analyse
from pibench.stages.review import ReviewResults, review_results
from pibench.stages.score import Scores, verdict_lines
from pibench.study import Study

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
    verdicts = storage.lines_bytes(verdict_lines(scores))
    setups = {scored.attempt.arm: scored.attempt.setup for scored in scores.attempts}
    science = {
        "lock": study.lock().files,
        "arms": {
            arm: [setup.weights, setup.config, setup.tokenizer, setup.template, setup.adapter]
            for arm, setup in setups.items()
            if setup
        },
        "verdicts": digests.of_bytes(verdicts),
        "review": storage.plain([review.items, review.agreement]),
        "analysis": attrs.asdict(analysis, filter=attrs.filters.exclude(*_WORDING)),
    }
    return Results(digest=digests.of_value(science), analysis=analysis, review=review, verdicts=verdicts)
