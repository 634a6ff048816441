import numpy as np
import pytest
from numpy.random import RandomState

from pibench.stats import Method, bootstrap, compare, rounding

METHOD = Method(seed=7)


def study(clusters, items, parts):
    """Skewed scores in steps of 1/parts, in clusters of unequal size."""
    random = RandomState(1)
    codes = np.append(np.arange(clusters), (random.rand(items - clusters) ** 4 * clusters).astype(int))
    baseline, candidate = random.rand(items) ** 9, random.rand(items) ** (2 + codes % 5)
    return (baseline * parts).round() / parts, (candidate * parts).round() / parts, codes


PICKED_SINGLY, BY_KIND, POOLED = study(20, 90, 3), study(1200, 1200, 1), study(1200, 4000, 1000)


@pytest.mark.parametrize(
    ("data", "interval", "pooled"),
    [
        (PICKED_SINGLY, (-0.034014, 0.242227), 0),
        (BY_KIND, (0.091667, 0.145), 0),
        (POOLED, (0.107642, 0.154686), 1168),
    ],
)
def test_the_draws_never_change(data, interval, pooled):
    """Published reports depend on these. If they must change, raise stats.VERSION."""
    result = rounding.difference(compare(*data, METHOD))
    assert (result.bootstrap_interval, result.pooled_clusters) == (interval, pooled)


@pytest.mark.parametrize("weighting", ["item", "cluster"])
@pytest.mark.parametrize("data", [PICKED_SINGLY, BY_KIND, POOLED])
def test_the_order_of_items_and_the_names_of_clusters_change_nothing(data, weighting):
    method = Method(seed=7, weighting=weighting)
    baseline, candidate, codes = (column[RandomState(2).permutation(len(column))] for column in data)
    shuffled = compare(baseline, candidate, [f"doi-{code * 7919 % 10_007}" for code in codes], method)
    assert rounding.difference(shuffled) == rounding.difference(compare(*data, method))


def test_the_seed_changes_the_bootstrap_and_not_the_headline():
    one, other = compare(*POOLED, METHOD), compare(*POOLED, Method(seed=8))
    assert one.bootstrap_interval != other.bootstrap_interval
    assert one.interval == other.interval


@pytest.mark.parametrize("data", [BY_KIND, POOLED])
def test_the_shortcuts_for_many_clusters_agree_with_picking_them_singly(data, monkeypatch):
    method = Method(seed=7, draws=30_000)
    quick = compare(*data, method).bootstrap_interval
    monkeypatch.setattr(bootstrap, "MAX_PICKED_SINGLY", 2000)
    low, high = compare(*data, method).bootstrap_interval
    assert quick == pytest.approx((low, high), abs=0.03 * (high - low))


def test_a_million_clusters_are_never_picked_one_by_one():
    baseline, candidate = RandomState(0).rand(2, 1_000_000)
    result = compare(baseline, candidate, None, METHOD)
    assert result.bootstrap_interval == pytest.approx(result.interval, abs=5e-5)
