"""Coverage, width, power and family-wise error by seeded simulation. Exits with 1 if a target is missed."""

import argparse
import sys

import numpy as np
from attrs import evolve, frozen
from numpy.random import RandomState
from scipy.special import stdtrit

from benchmarks.statistics.scenarios import KNOWN_LIMIT, LAYOUTS, SCENARIOS, Floats, Scenario, discordant
from pibench import stats
from pibench.stats.bootstrap import percentile_interval
from pibench.stats.calibrated import Uncertainty
from pibench.stats.clusters import TICKS, Clusters, Integers, summed
from pibench.stats.significance import sign_flip

CONFIDENCE = 0.95
MIN_COVERAGE = 0.93
MAX_FAMILY_ERROR = 0.05
STUDIES = 10_000
STUDIES_AT_ONCE = 1000
BOOTSTRAPPED_STUDIES = 400
FAMILIES = 2000


@frozen
class Cell:
    """One scenario on one layout. `power` is how often the interval excludes zero."""

    coverage: float
    width: float
    power: float
    jackknife_coverage: float
    jackknife_width: float
    bootstrap_coverage: float


def cluster_codes(sizes: list[int]) -> Integers:
    return np.repeat(np.arange(len(sizes)), sizes)


def simulate(
    scenario: Scenario, sizes: list[int], random: RandomState, weighting: stats.Weighting
) -> tuple[Clusters, float]:
    parts = []
    for _ in range(STUDIES // STUDIES_AT_ONCE):
        differences, truth = scenario(random, STUDIES_AT_ONCE, sizes)
        parts.append(summed(np.rint(differences * TICKS).astype(np.int64), cluster_codes(sizes), weighting))
    sums = np.concatenate([part.sums for part in parts])
    within = np.concatenate([part.within for part in parts])
    return evolve(parts[0], sums=sums, within=within), truth


def plain_jackknife(studies: Clusters) -> tuple[Floats, Floats]:
    """The peer: leave one cluster out, with t on the effective number of clusters."""
    count, weights = len(studies.weights), studies.weights
    left_out = (studies.sums.sum(-1, keepdims=True) - studies.sums) / (weights.sum() - weights) / TICKS
    error = np.sqrt((count - 1) / count * ((left_out - studies.mean[:, None]) ** 2).sum(-1))
    margin = stdtrit(studies.effective_count - 1, (1 + CONFIDENCE) / 2) * error
    return np.maximum(studies.mean - margin, -1), np.minimum(studies.mean + margin, 1)


def bootstrapped(studies: Clusters) -> tuple[Floats, Floats]:
    each = (evolve(studies, sums=sums) for sums in studies.sums[:BOOTSTRAPPED_STUDIES])
    low, high = np.transpose([percentile_interval(one, stats.Method(seed=0))[0] for one in each])
    return low, high


def measure(studies: Clusters, truth: float) -> Cell:
    def coverage(low: Floats, high: Floats) -> float:
        return float(((low <= truth + 1e-9) & (truth - 1e-9 <= high)).mean())

    low, high = Uncertainty(studies, 1).bounded_ends(studies.mean, CONFIDENCE)
    plain_low, plain_high = plain_jackknife(studies)
    return Cell(
        coverage=coverage(low, high),
        width=(high - low).mean(),
        power=((low > 0) | (high < 0)).mean(),
        jackknife_coverage=coverage(plain_low, plain_high),
        jackknife_width=(plain_high - plain_low).mean(),
        bootstrap_coverage=coverage(*bootstrapped(studies)),
    )


def coverage_table(scenarios: dict[str, Scenario], random: RandomState, every_cell: bool) -> float:
    """Prints a row for each layout, and gives the lowest coverage."""
    layouts: list[tuple[str, stats.Weighting]] = [
        *((layout, "item") for layout in LAYOUTS),
        ("12 unequal", "cluster"),
    ]
    print("\n| Clusters | Weighting | Calibrated | Jackknife | Bootstrap | Width against jackknife |")
    print("|---|---|---|---|---|---|")
    lowest = 1.0
    for layout, weighting in layouts:
        cells = {
            name: measure(*simulate(one, LAYOUTS[layout], random, weighting))
            for name, one in scenarios.items()
        }
        coverages = np.array(
            [(c.coverage, c.jackknife_coverage, c.bootstrap_coverage) for c in cells.values()]
        )
        shown = " | ".join(f"{column.min():.1%} / {np.median(column):.1%}" for column in coverages.T)
        ratio = np.median([cell.width / cell.jackknife_width for cell in cells.values()])
        print(f"| {layout} | {weighting} | {shown} | {ratio:.2f} |")
        if every_cell:
            for name, cell in cells.items():
                print(f"    {name}: {cell}")
        lowest = min(lowest, coverages[:, 0].min())
    return lowest


def power_table(random: RandomState) -> None:
    """Each row first finds the gain that equals its own median reported detectable effect."""
    print("\n| Clusters | Detectable gain | Found |\n|---|---|---|")
    for layout, sizes in LAYOUTS.items():
        gain = 0.3
        for _ in range(3):
            studies, _ = simulate(discordant(0.05 + gain, 0.05, 0.2), sizes, random, "item")
            uncertainty, tried = Uncertainty(studies, 1), gain
            gain = min(0.89, float(np.median(uncertainty.detectable(CONFIDENCE))))
        low, _ = uncertainty.bounded_ends(studies.mean, CONFIDENCE)
        print(f"| {layout} | {tried:.2f} | {(low > 0).mean():.0%} |")


def family_errors(sizes: list[int], random: RandomState) -> tuple[float, float]:
    """Four equally good arms, four comparisons and two nested endpoints, as in the shipped plan.

    Gives how often Holm rejects anything on McNemar alone, and on the cluster test alone. A difference is
    established only if the cluster test rejects, so the second is an upper bound on false claims.
    """
    codes, starts = cluster_codes(sizes), np.cumsum(sizes) - sizes
    by_item = by_cluster = 0
    for _ in range(FAMILIES):
        skill = random.normal(size=len(sizes)) + random.normal(size=(4, len(sizes)))
        quality = skill[:, codes] + random.normal(size=(4, len(codes)))
        passed = np.stack([quality > -0.3, quality > 0.5]).astype(np.int64)
        differences = (passed[:, [1, 3, 2, 3]] - passed[:, [0, 2, 0, 1]]).reshape(8, -1)
        by_item += rejects([stats.mcnemar((row > 0).sum(), (row < 0).sum()) for row in differences])
        by_cluster += rejects([sign_flip(sums) for sums in np.add.reduceat(differences, starts, axis=1)])
    return by_item / FAMILIES, by_cluster / FAMILIES


def rejects(family: list[float]) -> bool:
    return any(p is not None and p <= 1 - CONFIDENCE for p in stats.holm(family))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", action="store_true", help="also print every scenario's own figures")
    every_cell, random = parser.parse_args().cells, RandomState(2027)

    print(f"Coverage, lowest / median over {len(SCENARIOS)} scenarios")
    lowest = coverage_table(SCENARIOS, random, every_cell)
    print("\nThe known limit, which is outside the target")
    coverage_table(KNOWN_LIMIT, random, every_cell)
    power_table(random)
    print("\n| Clusters | Family-wise error, McNemar alone | With the cluster test |\n|---|---|---|")
    highest = 0.0
    for layout, sizes in LAYOUTS.items():
        by_item, by_cluster = family_errors(sizes, random)
        print(f"| {layout} | {by_item:.1%} | {by_cluster:.1%} |")
        highest = max(highest, by_cluster)
    print(f"\nLowest coverage {lowest:.1%} (target {MIN_COVERAGE:.0%} or more)")
    print(f"Highest family-wise error {highest:.1%} (target {MAX_FAMILY_ERROR:.0%} or less)")
    return int(lowest < MIN_COVERAGE or highest > MAX_FAMILY_ERROR)


if __name__ == "__main__":
    sys.exit(main())
