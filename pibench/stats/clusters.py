"""Item differences, summed by cluster."""

from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from pibench.stats.results import Weighting

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# Differences are counted in whole ticks, so that their sums are exact in any order and on any machine.
# The number is a multiple of 1 to 16 and of 10,000, which keeps thirds, sevenths and decimals exact.
TICKS = 720_720 * 10_000


@frozen(eq=False)
class Clusters:
    """The mean difference is `sums.sum() / weights.sum()`, in ticks.

    `within` is the variance of the items around their own cluster's mean, on a scale where TICKS is 1.
    Leading axes of `sums` and `within` hold separate studies that have the same cluster sizes.
    """

    sums: Integers
    weights: Integers
    within: Floats
    effective_items: float

    @property
    def shares(self) -> Floats:
        return self.weights / int(self.weights.sum())

    @property
    def mean(self) -> Any:
        return self.sums.sum(axis=-1) / self.weights.sum() / TICKS

    @property
    def effective_count(self) -> float:
        """Kish's number of equal clusters that would hold as much information."""
        return int(self.weights.sum()) ** 2 / int((self.weights**2).sum())


def summed(ticks: Integers, codes: Integers, weighting: Weighting) -> Clusters:
    """`codes` numbers each item's cluster from 0, without gaps. Items are on the last axis of `ticks`."""
    sizes = np.bincount(codes)
    order, starts = np.argsort(codes), np.cumsum(sizes) - sizes
    sums = np.add.reduceat(ticks[..., order], starts, axis=-1)
    means = sums / sizes
    weights = sizes if weighting == "item" else np.ones_like(sizes)
    item_shares = (weights / sizes / weights.sum())[codes]
    within = (item_shares * ((ticks - means[..., codes]) / TICKS) ** 2).sum(axis=-1)
    weighted = sums if weighting == "item" else np.rint(means).astype(np.int64)
    return Clusters(weighted, weights, within, 1 / (item_shares**2).sum())


def mean(values: Floats, codes: Integers, weighting: Weighting) -> float:
    if weighting == "item":
        return float(values.mean())
    return float((np.bincount(codes, values) / np.bincount(codes)).mean())
