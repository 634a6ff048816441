"""Each endpoint's values, as one array an arm."""

from collections.abc import Iterator, Sequence
from itertools import compress, groupby
from operator import attrgetter

import numpy as np
from attrs import frozen

from pibench import stats
from pibench.stages.review.results import ReviewResults
from pibench.stages.score import Scores
from pibench.stats.clusters import Floats, Integers
from pibench.study.plan import Endpoint


@frozen(eq=False)
class Columns:
    """All the arrays are in the bank's order. A delivery that has no review is NaN."""

    endpoint: Endpoint
    clusters: Integers
    values: dict[str, Floats]


def columns_of(endpoints: Sequence[Endpoint], scores: Scores, review: ReviewResults) -> Iterator[Columns]:
    """Every arm's attempts at a task follow each other in the bank's order, which is what pairs them."""
    runs = {
        key: list(run) for key, run in groupby(scores.attempts, attrgetter("attempt.task", "attempt.arm"))
    }
    usable = {(one.arm, one.task, one.item): one.usable for one in review.items}
    for endpoint in endpoints:
        by_arm = {arm: run for (task, arm), run in runs.items() if task == endpoint.task}
        bank = next(iter(by_arm.values()))
        covered = [endpoint.covers(one.attempt.item.kind) for one in bank]
        values = {}
        for arm, run in by_arm.items():
            chosen = compress(run, covered)
            if endpoint.source == "review":
                values[arm] = np.array(
                    [usable[arm, endpoint.task, one.attempt.item.id] for one in chosen], float
                )
            else:
                values[arm] = np.array([one.verdict.scores[endpoint.score] for one in chosen], float)
        yield Columns(endpoint, stats.numbered([one.cluster for one in compress(bank, covered)]), values)
