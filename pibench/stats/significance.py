"""Two-sided p-values, and Holm's adjustment of a family of them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betainc, ndtr

from pibench.stats.clusters import Integers

# Smaller numbers underflow, and do so differently from one machine to the next.
SMALLEST_P = 1e-300
MAX_FLIPPED_EXACTLY = 256
MAX_STEPS = 2**16


def mcnemar(wins: int, losses: int) -> float:
    """The exact test. It takes items to be independent."""
    fewer, more = sorted((wins, losses))
    return 1.0 if fewer == more else _two_sided(float(betainc(more, fewer + 1, 0.5)))


def sign_flip(sums: Integers) -> float:
    """The chance of a total this far from zero if each cluster's sum were as likely to have the other sign.

    Sums are counted in steps of their common divisor. If that takes more than MAX_STEPS they are rounded
    up to coarser steps, which keeps the test exact because the rounding ignores their signs. The smallest
    clusters past MAX_FLIPPED_EXACTLY enter through the normal law.
    """
    sums = sums[sums != 0]
    steps = abs(sums)
    if not len(sums) or steps.min() == steps.max():
        return mcnemar(int((sums > 0).sum()), int((sums < 0).sum()))
    steps //= np.gcd.reduce(steps)
    coarseness = _divided_up(np.sort(steps)[-MAX_FLIPPED_EXACTLY:].sum(), MAX_STEPS)
    steps = _divided_up(steps, coarseness)
    observed = max(steps[sums > 0].sum(), steps[sums < 0].sum())
    small, large = np.split(np.sort(steps), [-MAX_FLIPPED_EXACTLY])

    chances = np.zeros(large.sum() + 1)  # of each total of the large clusters that come up positive
    chances[0] = 1
    for step, reach in zip(large, np.cumsum(large) + 1, strict=True):
        chances[step:reach] += chances[: reach - step]
    chances *= 0.5 ** len(large)
    if not len(small):
        return _two_sided(chances[observed:].sum())
    needed = observed - np.arange(len(chances)) - 0.5
    return _two_sided((chances * ndtr((small.sum() / 2 - needed) / (np.linalg.norm(small) / 2))).sum())


def holm(family: Sequence[float | None]) -> list[float | None]:
    """A test without a p-value stays None, and still counts in the size of the family."""
    adjusted: list[float | None] = [None] * len(family)
    running = 0.0
    for rank, (p, index) in enumerate(sorted((p, index) for index, p in enumerate(family) if p is not None)):
        if not 0 <= p <= 1:
            raise ValueError(f"p-values lie from 0 to 1, found {p}")
        adjusted[index] = running = min(1.0, max(running, (len(family) - rank) * p))
    return adjusted


def _two_sided(tail: float) -> float:
    return min(1.0, max(SMALLEST_P, 2 * float(tail)))


def _divided_up(numbers: Integers, divisor: Integers | int) -> Integers:
    return -(-numbers // divisor)
