import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.random import RandomState
from scipy.stats import binom, norm, t

from pibench.stats import Method, compare, rounding

METHOD = Method(seed=7, draws=1000)


def counted(wins, losses, ties, clusters=None):
    baseline, candidate = np.repeat([[0, 1, 0], [1, 0, 0]], [wins, losses, ties], axis=1)
    return compare(baseline, candidate, clusters, METHOD)


def test_a_clear_gain_on_few_items_reads_better():
    result = counted(20, 0, 4)
    assert result.verdict == "better"
    assert result.interval[0] > 0.55
    assert result.cluster_p == result.mcnemar_p == pytest.approx(2 / 2**20)


def test_a_clear_loss_reads_worse():
    assert counted(0, 20, 4).verdict == "worse"


@pytest.mark.parametrize("size", [1, 40])
def test_ties_give_wilsons_bound_on_the_clusters_and_never_certainty(size):
    result = counted(0, 0, 12 * size, np.arange(12).repeat(size))
    bound = norm.ppf(0.975) ** 2 / (12 + norm.ppf(0.975) ** 2)
    assert result.bootstrap_interval == (0, 0)
    assert result.interval == pytest.approx((-bound, bound))
    assert (result.verdict, result.mcnemar_p, result.cluster_p) == ("inconclusive", 1, 1)
    assert result.detectable > bound


def test_clusters_that_all_gain_the_same_leave_room_for_doubt():
    low, high = compare([0.1] * 8, [0.1 + 1 / 3] * 8, None, METHOD).interval
    assert low < 0.1 and high > 0.5


def test_with_ample_data_the_interval_is_students():
    random = RandomState(0)
    baseline, candidate = random.rand(2, 2000)
    margin = t.ppf(0.975, 1999) * np.std(candidate - baseline, ddof=1) / np.sqrt(2000)
    result = compare(baseline, candidate, None, METHOD)
    assert np.subtract(result.interval, result.difference) == pytest.approx([-margin, margin], rel=0.01)
    assert result.detectable == pytest.approx(margin * (1.96 + 0.8416) / 1.96, rel=0.01)


@pytest.mark.parametrize("n", [6, 12, 30])
def test_exact_coverage_against_a_baseline_that_fails_everything(n):
    ends = np.array([counted(wins, 0, n - wins).interval for wins in range(n + 1)])
    for truth in np.linspace(0.01, 0.99, 99):
        covers = (ends[:, 0] <= truth) & (truth <= ends[:, 1])
        assert binom.pmf(np.arange(n + 1), n, truth)[covers].sum() >= 0.93, truth


@pytest.mark.parametrize(
    ("clusters", "reason"),
    [
        ([0] * 100, "this has 1"),
        (list(range(5)) * 20, "at least 6 clusters, and this has 5"),
        ([0] * 90 + list(range(1, 11)), "one cluster holds 90%"),
    ],
)
def test_too_little_data_gives_a_reason_and_no_verdict(clusters, reason):
    result = counted(100, 0, 0, clusters)
    assert (result.interval, result.detectable, result.verdict) == (None, None, "inconclusive")
    assert reason in result.no_interval


def test_gains_inside_one_cluster_convince_mcnemar_alone():
    result = counted(20, 0, 220, np.arange(12).repeat(20))
    assert result.mcnemar_p < 1e-5
    assert (result.cluster_p, result.verdict) == (1, "inconclusive")


def test_weighting_decides_what_counts_equally():
    clusters, candidate = ["big"] * 9 + ["small"], [1] * 9 + [0]
    by_cluster = compare([0] * 10, candidate, clusters, Method(seed=7, weighting="cluster"))
    by_item = compare([0] * 10, candidate, clusters, METHOD)
    assert (by_item.difference, by_item.candidate_mean) == (0.9, 0.9)
    assert (by_cluster.difference, by_cluster.candidate_mean, by_cluster.effective_clusters) == (0.5, 0.5, 2)


def test_rounding_error_is_a_tie_and_fractions_get_no_mcnemar():
    result = compare([0.1 + 0.2, 0.5], [0.3, 1], None, METHOD)
    assert (result.wins, result.losses, result.ties, result.mcnemar_p) == (1, 0, 1, None)


@pytest.mark.parametrize(("scale", "shift"), [(100, 0), (1, 1e6), (-1e-9, 0), (1e50, 0)])
def test_other_numbers_give_the_same_answer_in_their_own_unit(scale, shift):
    baseline, candidate = RandomState(0).randint(2, 9, size=(2, 40)) + np.array([[0], [3]])
    plain = compare(baseline, candidate, None, METHOD)
    scaled = compare(baseline * scale + shift, candidate * scale + shift, None, METHOD)
    assert sorted(np.divide(scaled.interval, scale)) == pytest.approx(plain.interval)
    assert plain.interval[0] > 1
    assert scaled.cluster_p == pytest.approx(plain.cluster_p)


def test_a_constant_of_unknown_range_gives_no_interval():
    assert "every value is the same" in compare([5] * 9, [5] * 9, None, METHOD).no_interval


@pytest.mark.parametrize(
    ("baseline", "candidate", "clusters", "message"),
    [
        ([], [], None, "at least one item"),
        ([1, 0], [1], None, r"\(2,\), \(1,\)"),
        ([1, 0], [1, 0], ["a"], r"and \(1,\)"),
        ([1, 0], [1, None], None, "found nan at index 1"),
        ([np.inf, 0], [1, 0], None, "found inf at index 0"),
    ],
)
def test_values_that_cannot_be_paired_are_refused(baseline, candidate, clusters, message):
    with pytest.raises(ValueError, match=message):
        compare(baseline, candidate, clusters, METHOD)


SCORES = st.sampled_from([0, 1, 1 / 3]) | st.floats(0, 1)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(SCORES, SCORES, st.integers(0, 14)), min_size=10, max_size=40),
    st.sampled_from(["item", "cluster"]),
)
def test_any_scores_give_a_possible_interval_that_mirrors_when_the_arms_swap(rows, weighting):
    baseline, candidate, clusters = zip(*rows, strict=True)
    method = Method(seed=7, draws=1000, weighting=weighting)
    result, swapped = (
        compare(baseline, candidate, clusters, method),
        compare(candidate, baseline, clusters, method),
    )
    assert 0 < result.cluster_p == swapped.cluster_p <= 1
    assert (result.interval is None) != (result.no_interval is None)
    if result.interval:
        low, high = result.interval
        assert -1 <= low <= result.difference <= high <= 1 and low < high
        assert swapped.interval == pytest.approx((-high, -low))


@pytest.mark.parametrize("halfway", [1 / 128, 3 / 128, 0.0000005])
def test_the_last_bit_does_not_decide_a_rounding(halfway):
    neighbours = [float(np.nextafter(halfway, end)) for end in (0, halfway, 1)]
    assert len({rounding.figure(value) for value in neighbours}) == 1
    assert len({rounding.p_value(value / 8) for value in neighbours}) == 1


def test_rounding_keeps_tiny_p_values_and_drops_the_sign_of_zero():
    assert rounding.p_value(1.23456789e-40) == 1.23457e-40
    assert str(rounding.figure(-1e-12)) == "0.0"


def test_the_statistics_import_nothing_heavy_and_nothing_else_of_pibench():
    code = "import sys, pibench.stats; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {"torch", "scipy.stats"}.isdisjoint(loaded)
    assert {name.split(".")[1] for name in loaded if name.startswith("pibench.")} == {"stats"}
