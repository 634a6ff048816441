from itertools import product

import numpy as np
import pytest
from numpy.random import RandomState
from scipy.stats import binom, binomtest
from statsmodels.stats.multitest import multipletests

from pibench.stats import holm, mcnemar
from pibench.stats.clusters import TICKS
from pibench.stats.significance import SMALLEST_P, sign_flip


def every_flip(sums):
    totals = np.array(list(product((-1, 1), repeat=len(sums)))) @ sums
    return (abs(totals) >= abs(sums.sum())).mean()


@pytest.mark.parametrize(("wins", "losses", "p"), [(8, 3, 0.2265625), (1, 7, 0.0703125)])
def test_mcnemar_gives_the_published_values(wins, losses, p):
    assert mcnemar(wins, losses) == pytest.approx(p, rel=1e-12)


def test_holm_gives_the_published_values():
    assert holm([0.319, 0.201, 0.4, 0.374, 0.113]) == pytest.approx([0.957, 0.804, 0.957, 0.957, 0.565])


@pytest.mark.parametrize("counts", [(0, 0), (5, 5), (3, 4), (50_000, 50_000)])
def test_balanced_or_absent_discordance_gives_one(counts):
    assert mcnemar(*counts) == pytest.approx(1)
    assert mcnemar(*counts) <= 1


@pytest.mark.parametrize(("wins", "losses"), [(0, 1), (20, 0), (26_000, 24_000), (900, 100)])
def test_mcnemar_agrees_with_the_binomial_test(wins, losses):
    assert mcnemar(wins, losses) == pytest.approx(binomtest(wins, wins + losses).pvalue, rel=1e-9, abs=0)


def test_a_p_value_never_underflows_to_zero():
    assert mcnemar(50_000, 0) == sign_flip(np.arange(1, 50_000)) == SMALLEST_P


def test_holm_agrees_with_statsmodels_on_tied_and_large_values():
    family = list(RandomState(0).choice([0.0001, 0.004, 0.02, 0.3, 1.0], size=12))
    assert holm(family) == pytest.approx(multipletests(family, method="holm")[1])


def test_a_test_without_a_p_value_does_not_shrink_the_family():
    assert holm([None, 0.01, None, 0.02]) == [None, 0.04, None, 0.06]
    assert holm([None, None]) == [None, None]


def test_holm_lets_no_nan_in():
    with pytest.raises(ValueError, match="found nan"):
        holm([0.1, float("nan")])


@pytest.mark.parametrize("seed", range(8))
def test_the_cluster_test_equals_trying_every_flip(seed):
    sums = RandomState(seed).randint(-6, 9, size=11)
    assert sign_flip(sums * (TICKS // 3)) == pytest.approx(every_flip(sums))


def test_the_cluster_test_cannot_reach_five_percent_before_six_clusters():
    assert sign_flip(np.arange(100, 105)) == 2 / 32
    assert sign_flip(np.arange(100, 106)) == 2 / 64


def test_the_cluster_test_stays_exact_when_its_steps_are_coarsened():
    sizes = RandomState(0).randint(1, TICKS, size=8, dtype=np.int64)
    p_values = np.array([sign_flip(sizes * signs) for signs in product((-1, 1), repeat=8)])
    assert p_values.min() == 2 / 256
    assert all((p_values <= level).mean() <= level for level in p_values)


def test_the_cluster_test_is_close_to_exact_past_the_clusters_that_it_flips_exactly():
    ones, twos = (330, 270), (210, 190)
    sums = np.repeat([1, -1, 2, -2], [*ones, *twos])
    heads = np.arange(401)
    exact = 2 * (binom.pmf(heads, 400, 0.5) * binom.sf(ones[0] + 2 * twos[0] - 2 * heads - 1, 600, 0.5)).sum()
    assert sign_flip(sums) == pytest.approx(exact, rel=0.005)
