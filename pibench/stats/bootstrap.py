"""The planned percentile bootstrap over clusters.

The draws come from RandomState, whose streams NumPy has frozen; Generator's may change between versions.
Clusters are put in order of their own content, so neither their names nor the items' order matters.
"""

from functools import lru_cache

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from pibench.stats.clusters import TICKS, Clusters, Floats, Integers
from pibench.stats.results import Interval, Method

MAX_PICKED_SINGLY = 1000
MAX_KINDS = 32
_DRAWS_AT_ONCE = 250


def percentile_interval(clusters: Clusters, method: Method) -> tuple[Interval, int]:
    """The interval, on a scale where TICKS is 1, and the number of clusters that were pooled."""
    order = np.lexsort((clusters.sums, clusters.weights))
    table = np.stack([clusters.sums[order] / TICKS, clusters.weights[order]])
    if len(order) <= MAX_PICKED_SINGLY:
        totals, pooled = _picked_singly(table, method), 0
    else:
        totals, pooled = _picked_by_kind(table, float(clusters.mean), method)
    tail = (1 - method.confidence) / 2
    low, high = np.quantile(totals[:, 0] / totals[:, 1], [tail, 1 - tail], method="linear")
    return (float(low), float(high)), pooled


def _picked_singly(table: Floats, method: Method) -> Floats:
    return np.concatenate([picks @ table.T for picks in _picks(method.seed, method.draws, table.shape[1])])


@lru_cache(maxsize=1)
def _picks(seed: int, draws: int, count: int) -> list[NDArray[np.uint16]]:
    """How often each draw picks each cluster. All the comparisons on one endpoint share this."""
    random, blocks = RandomState(seed), []
    for done in range(0, draws, _DRAWS_AT_ONCE):
        rows = min(_DRAWS_AT_ONCE, draws - done)
        cells = random.randint(count, size=(rows, count), dtype=np.int64) + count * np.arange(rows)[:, None]
        blocks.append(
            np.bincount(cells.ravel(), minlength=rows * count).reshape(rows, count).astype(np.uint16)
        )
    return blocks


def _picked_by_kind(table: Floats, estimate: float, method: Method) -> tuple[Floats, int]:
    """Clusters of equal sum and weight are one kind, and a draw need only count its picks of each kind.

    Past MAX_KINDS, the kinds that move the estimate least are pooled. The total of the picks from the pool
    is drawn from the normal law with the same mean and covariance.
    """
    starts = np.flatnonzero(np.diff(table, prepend=np.nan).any(axis=0))
    kinds, counts = table[:, starts], np.diff(starts, append=table.shape[1])
    random = RandomState(method.seed)
    if len(counts) <= MAX_KINDS:
        return _multinomial(random, counts, method.draws) @ kinds.T, 0

    residuals = kinds[0] - estimate * kinds[1]
    error = np.sqrt((counts * residuals**2).sum()) / table[1].sum()
    by_influence = np.argsort(abs(residuals) + error * kinds[1], kind="stable")
    pool, kept = by_influence[:-MAX_KINDS], by_influence[-MAX_KINDS:]
    picks = _multinomial(random, np.append(counts[kept], counts[pool].sum()), method.draws)
    from_pool = _normal_totals(random, kinds[:, pool], counts[pool], picks[:, -1:])
    return picks[:, :-1] @ kinds[:, kept].T + from_pool, int(counts[pool].sum())


def _multinomial(random: RandomState, counts: Integers, draws: int) -> Integers:
    """One binomial after another, with chances that are ratios of whole numbers and so equal everywhere."""
    picks = np.empty((draws, len(counts)), dtype=np.int64)
    remaining = np.cumsum(counts[::-1])[::-1]
    to_pick = np.full(draws, remaining[0])
    for kind, chance in enumerate(counts / remaining):
        picks[:, kind] = random.binomial(to_pick, chance)
        to_pick -= picks[:, kind]
    return picks


def _normal_totals(random: RandomState, kinds: Floats, counts: Integers, picks: Integers) -> Floats:
    centre = np.average(kinds, axis=1, weights=counts)
    sums, weights = kinds - centre[:, None]
    weight_variance = np.average(weights**2, weights=counts)
    slope = np.average(sums * weights, weights=counts) / weight_variance if weight_variance else 0.0
    unexplained = np.average((sums - slope * weights) ** 2, weights=counts)
    factors = np.array([np.sqrt(weight_variance) * np.array([slope, 1]), [np.sqrt(unexplained), 0]])
    totals: Floats = picks * centre + np.sqrt(picks) * (random.standard_normal((len(picks), 2)) @ factors)
    return totals
