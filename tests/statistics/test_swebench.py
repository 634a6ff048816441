"""Real paired results in 12 very unequal clusters, against SciPy and statsmodels."""

import csv
from itertools import combinations

import numpy as np
import pytest
import scipy.stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from pibench import stats

PAIRS = list(combinations(["GLM-4.7", "GLM-5", "Qwen3-Coder-480B", "Qwen3-Coder-Next"], 2))


@pytest.fixture(scope="module")
def paired(shared):
    with (shared / "data/swebench-paired/results.csv").open(encoding="utf-8") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["item"])

    def columns(pair):
        values = [np.array([int(row["value"]) for row in rows if row["arm"] == arm]) for arm in pair]
        return *values, stats.numbered([row["cluster"] for row in rows if row["arm"] == pair[0]])

    return {pair: (columns(pair), stats.compare(*columns(pair), stats.Method(seed=0))) for pair in PAIRS}


def test_a_gain_that_only_mcnemar_sees_is_inconclusive(paired):
    _, result = paired["Qwen3-Coder-480B", "Qwen3-Coder-Next"]
    assert (result.n_items, result.n_clusters, result.wins, result.losses) == (500, 12, 50, 29)
    assert (result.difference, result.mcnemar_p) == pytest.approx((0.042, 0.02382), abs=5e-6)
    assert result.bootstrap_interval == pytest.approx((-0.006, 0.072), abs=0.002)
    assert result.cluster_p > 0.05
    assert result.verdict == "inconclusive"


def test_mcnemar_and_holm_agree_with_statsmodels(paired):
    tables = [scipy.stats.contingency.crosstab(*columns[:2]).count for columns, _ in paired.values()]
    theirs = [mcnemar(table, exact=True).pvalue for table in tables]
    ours = [result.mcnemar_p for _, result in paired.values()]
    assert ours == pytest.approx(theirs, rel=1e-9, abs=0)
    assert stats.holm(ours) == pytest.approx(multipletests(theirs, method="holm")[1], rel=1e-9, abs=0)


@pytest.mark.parametrize("pair", PAIRS)
def test_the_bootstrap_and_the_cluster_test_agree_with_scipy(paired, pair):
    (baseline, candidate, codes), result = paired[pair]
    sums, sizes = np.bincount(codes, candidate - baseline), np.bincount(codes)
    low, high = scipy.stats.bootstrap(
        (sums, sizes),
        lambda sums, sizes, axis: sums.sum(axis) / sizes.sum(axis),
        paired=True,
        method="percentile",
        n_resamples=50_000,
        rng=0,
    ).confidence_interval
    flips = scipy.stats.permutation_test((sums,), np.sum, permutation_type="samples", n_resamples=np.inf)
    assert result.bootstrap_interval == pytest.approx((low, high), abs=0.04 * (high - low))
    assert result.cluster_p == pytest.approx(flips.pvalue)


@pytest.mark.parametrize("pair", PAIRS)
def test_the_headline_holds_the_statsmodels_jackknife_interval_with_a_bounded_widening(paired, pair):
    (baseline, candidate, codes), result = paired[pair]
    fit = OLS(candidate - baseline, np.ones(500)).fit(cov_type="cluster-jk", cov_kwds={"groups": codes})
    margin = scipy.stats.t.ppf(0.975, result.effective_clusters - 1) * fit.bse[0]
    for distance in abs(np.subtract(result.interval, result.difference)):
        assert margin <= distance < 1.4 * margin
