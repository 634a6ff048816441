"""Two arms' values on the same items, to everything that is reported about their difference."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pibench.stats.bootstrap import percentile_interval
from pibench.stats.calibrated import Uncertainty, too_little_data
from pibench.stats.clusters import TICKS, Clusters, Floats, Integers, mean, summed
from pibench.stats.results import Difference, Interval, Method, Verdict
from pibench.stats.significance import mcnemar, sign_flip

LARGEST_VALUE = 1e100


def compare(
    baseline: ArrayLike, candidate: ArrayLike, clusters: Sequence[Hashable] | Integers | None, method: Method
) -> Difference:
    """Without `clusters`, every item is its own. Raises ValueError for values that cannot be paired."""
    before, after = np.asarray(baseline, dtype=float), np.asarray(candidate, dtype=float)
    codes = np.arange(before.size) if clusters is None else numbered(clusters)
    values = _checked(before, after, codes)
    bounded = not method.unbounded and bool(values.min() >= 0 and values.max() <= 1)
    span = 1.0 if bounded else float(np.ptp(values))
    unit = 10.0 ** math.ceil(math.log10(span or 1))

    ticks = np.rint((after - before) / unit * TICKS).astype(np.int64)
    grouped = summed(ticks, codes, method.weighting)
    wins, losses = int((ticks > 0).sum()), int((ticks < 0).sum())
    (low, high), pooled = percentile_interval(grouped, method)
    no_interval = too_little_data(grouped) if span else "Too little data: every value is the same."
    interval, detectable = (None, None) if no_interval else _calibrated(grouped, span, unit, bounded, method)
    return Difference(
        n_items=len(codes),
        n_clusters=len(grouped.weights),
        effective_clusters=grouped.effective_count,
        baseline_mean=mean(before, codes, method.weighting),
        candidate_mean=mean(after, codes, method.weighting),
        difference=float(grouped.mean * unit),
        wins=wins,
        losses=losses,
        ties=len(codes) - wins - losses,
        mcnemar_p=mcnemar(wins, losses) if ((values == 0) | (values == 1)).all() else None,
        cluster_p=sign_flip(grouped.sums),
        bootstrap_interval=(low * unit, high * unit),
        pooled_clusters=pooled,
        interval=interval,
        no_interval=no_interval,
        verdict=_verdict(interval),
        detectable=detectable,
    )


def numbered(clusters: Sequence[Hashable] | Integers) -> Integers:
    """Each item's cluster as a number from 0, without gaps."""
    if isinstance(clusters, np.ndarray):
        return np.unique(clusters, return_inverse=True)[1]
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in clusters], dtype=np.int64)


def _checked(before: Floats, after: Floats, codes: Integers) -> Floats:
    if not (before.shape == after.shape == codes.shape == (before.size,) and before.size):
        raise ValueError(
            "expected one baseline value, one candidate value and one cluster for each of at least one item, "
            f"found shapes {before.shape}, {after.shape} and {codes.shape}"
        )
    values = np.concatenate([before, after])
    if len(unusable := np.flatnonzero(~(abs(values) <= LARGEST_VALUE))):
        place = unusable[0] % len(codes)
        raise ValueError(
            f"expected numbers within ±{LARGEST_VALUE}, found {values[unusable[0]]} at index {place}"
        )
    return values


def _calibrated(
    clusters: Clusters, span: float, unit: float, bounded: bool, method: Method
) -> tuple[Interval, float | None]:
    uncertainty = Uncertainty(clusters, span / unit)
    ends = uncertainty.bounded_ends if bounded else uncertainty.open_ends
    low, high = ends(clusters.mean, method.confidence)
    detectable = float(uncertainty.detectable(method.confidence) * unit)
    return (float(low * unit), float(high * unit)), None if bounded and detectable > 1 else detectable


def _verdict(interval: Interval | None) -> Verdict:
    if interval is None or interval[0] <= 0 <= interval[1]:
        return "inconclusive"
    return "better" if interval[0] > 0 else "worse"
