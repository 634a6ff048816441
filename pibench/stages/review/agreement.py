"""How far reviewers agree: Krippendorff's alpha for ordinal scores."""

from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import combinations

from pibench.stages.review.results import Agreement

DECIMALS = 6


def agreement(on: str, units: Iterable[Sequence[int]]) -> Agreement | None:
    """A unit holds the scores that one delivery was given. None if no delivery has two."""
    counted = Counter(tuple(sorted(unit)) for unit in units if len(unit) > 1)
    if not counted:
        return None
    pairs: Counter[bool] = Counter()
    for unit, count in counted.items():
        for one, other in combinations(unit, 2):
            pairs[one == other] += count
    alpha = _alpha(counted)
    return Agreement(
        on=on,
        deliveries=counted.total(),
        alpha=None if alpha is None else round(float(alpha), DECIMALS),
        exact=round(pairs[True] / pairs.total(), DECIMALS),
    )


def _alpha(units: Counter[tuple[int, ...]]) -> Fraction | None:
    """The ordinal distance between two scores is the squared difference of their mid-ranks."""
    totals: Counter[int] = Counter()
    for unit, count in units.items():
        for score in unit:
            totals[score] += count
    ranks, below = {}, 0
    for score in sorted(totals):
        ranks[score] = below + Fraction(totals[score], 2)
        below += totals[score]

    def disagreement(scores: Counter[int]) -> Fraction:
        pairs = combinations(scores, 2)
        distance = sum(scores[one] * scores[other] * (ranks[one] - ranks[other]) ** 2 for one, other in pairs)
        return Fraction(distance) / (scores.total() - 1)

    observed = sum(count * disagreement(Counter(unit)) for unit, count in units.items())
    expected = disagreement(totals)
    return 1 - observed / expected if expected else None
