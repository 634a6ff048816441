"""The headline interval: a cluster jackknife with t, widened for what few clusters can hide.

Each end lies at the distance h from the estimate that solves

    h² = t² · variance + z² · h · (lean + unseen · (room - h))

where `room` is the distance to the largest possible difference on that side. The first term alone is the
jackknife interval. The second says, as Wilson's interval does, that the variance would be greater if the
truth lay further out; when every item is tied it gives Wilson's bound on the number of clusters.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from pibench.stats.clusters import TICKS, Clusters

# Coverage was measured from six clusters up. With five, no exact cluster test can reach 0.05.
MIN_CLUSTERS = 6
# Below this, t has less than one degree of freedom.
MIN_EFFECTIVE_CLUSTERS = 2
POWER = 0.8
# The share of the observed skewness that is allowed for. Chosen by simulation.
SKEW_ALLOWANCE = 0.5


def too_little_data(clusters: Clusters) -> str | None:
    count, effective = len(clusters.weights), clusters.effective_count
    if count < MIN_CLUSTERS:
        return f"Too little data: an interval needs at least {MIN_CLUSTERS} clusters, and this has {count}."
    if effective < MIN_EFFECTIVE_CLUSTERS:
        return (
            f"Too little data: one cluster holds {clusters.shares.max():.0%} of the items, so the {count} "
            f"clusters count for fewer than {MIN_EFFECTIVE_CLUSTERS}. Add clusters, or weight them equally."
        )
    return None


class Uncertainty:
    """How far the truth may lie from the estimate. `span` is the range of one score, where TICKS is 1."""

    def __init__(self, clusters: Clusters, span: float) -> None:
        shares, count = clusters.shares, len(clusters.weights)
        # Subtracting in ticks leaves exact zeros where all the clusters agree.
        overall = clusters.sums.sum(axis=-1, keepdims=True) / clusters.weights.sum()
        deviations = np.rint(clusters.sums / clusters.weights - overall) / TICKS
        pulls = shares * deviations
        squares = pulls * pulls
        second, third, fourth = (
            powers.sum(axis=-1) for powers in (squares, squares * pulls, squares * squares)
        )

        self._span = span
        self._effective = clusters.effective_count
        self._variance = (count - 1) / count * (squares / (1 - shares) ** 2).sum(axis=-1)
        self._skew = _ratio(third, second)

        # If m clusters carry the variance, the next one is beyond them all once in m + 1 times.
        carrying = _ratio(second * second, fourth)
        # It can lie far out only as far as clusters move as one. The prior says they do, until items differ.
        between = (pulls * deviations).sum(axis=-1) + span**2 / np.sqrt(clusters.effective_items * count)
        cohesion = between / (between + clusters.within)
        self._unseen = cohesion / (carrying + 1) / self._effective

    def margin(self, side: int, room: Any, confidence: float) -> Any:
        """The distance to the lower (side -1) or upper (side 1) end of the interval."""
        level = (1 + confidence) / 2
        return self._solve(side * self._skew, room, stdtrit(self._effective - 1, level), ndtri(level))

    def detectable(self, confidence: float) -> Any:
        """The smallest true difference whose interval would exclude zero with the chance POWER.

        A study of that difference would estimate the added variance from its clusters too, so t replaces z.
        """
        t = stdtrit(self._effective - 1, [(1 + confidence) / 2, POWER]).sum()
        return self._solve(abs(self._skew), self._span, t, t)

    def _solve(self, skew: Any, room: Any, t: Any, z: Any) -> Any:
        a = 1 + z**2 * self._unseen
        b = z**2 * (SKEW_ALLOWANCE * np.maximum(skew, 0) + self._unseen * room)
        return (b + np.sqrt(b**2 + 4 * a * t**2 * self._variance)) / (2 * a)

    def bounded_ends(self, estimate: Any, confidence: float) -> tuple[Any, Any]:
        """The interval of a difference that cannot pass the span in either direction."""
        low = estimate - self.margin(-1, self._span + estimate, confidence)
        high = estimate + self.margin(1, self._span - estimate, confidence)
        return np.maximum(low, -self._span), np.minimum(high, self._span)

    def open_ends(self, estimate: Any, confidence: float) -> tuple[Any, Any]:
        """The interval of a difference with no known limit: the span is only what was observed."""
        low, high = (estimate + side * self.margin(side, self._span, confidence) for side in (-1, 1))
        return low, high


def _ratio(top: Any, bottom: Any) -> Any:
    """Zero where nothing varies."""
    return top / np.where(bottom > 0, bottom, 1)
