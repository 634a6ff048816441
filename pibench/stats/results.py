"""What a paired comparison is asked, and what it finds."""

import math
from typing import Literal

from attrs import frozen

Weighting = Literal["item", "cluster"]
Verdict = Literal["better", "worse", "inconclusive"]
Interval = tuple[float, float]


@frozen(kw_only=True)
class Method:
    """`weighting` says what counts equally in a mean: every item, or every cluster.

    Values that all lie from 0 to 1 are taken to be scores, which could be anywhere there, unless `unbounded`.
    """

    seed: int
    draws: int = 10_000
    confidence: float = 0.95
    weighting: Weighting = "item"
    unbounded: bool = False


@frozen(kw_only=True)
class Difference:
    """Candidate minus baseline. A win is an item on which the candidate has the higher value.

    `interval` is the calibrated one and decides `verdict`; where it is None, `no_interval` says why.
    `detectable` is the smallest true difference that such a study would find four times in five,
    and is None where even the largest possible one would not do. `mcnemar_p` needs values of 0 and 1.
    `pooled_clusters` counts those that a very large bootstrap drew by a normal approximation.
    """

    n_items: int
    n_clusters: int
    effective_clusters: float
    baseline_mean: float
    candidate_mean: float
    difference: float
    wins: int
    losses: int
    ties: int
    mcnemar_p: float | None
    cluster_p: float
    bootstrap_interval: Interval
    pooled_clusters: int
    interval: Interval | None
    no_interval: str | None
    verdict: Verdict
    detectable: float | None

    @property
    def extra_decimals(self) -> int:
        """How many more it takes to show values that are tiny, and are not just 0 and 1."""
        size = max(abs(self.baseline_mean), abs(self.candidate_mean), abs(self.difference))
        return 0 if self.mcnemar_p is not None or not 0 < size < 0.01 else -1 - math.floor(math.log10(size))
