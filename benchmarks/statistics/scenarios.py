"""Made-up studies whose true difference is known. Each draws item differences, one study a row."""

from collections.abc import Callable

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Scenario = Callable[[RandomState, int, list[int]], tuple[Floats, float]]

LAYOUTS = {
    "6 of 8": [8] * 6,
    "12 of 4": [4] * 12,
    "30 of 4": [4] * 30,
    "6 unequal": [20, 10, 8, 5, 3, 2],
    # The sizes of the repositories in SWE-bench Verified.
    "12 unequal": [231, 75, 44, 34, 32, 22, 22, 19, 10, 8, 2, 1],
    "30 unequal": [max(1, round(60 / rank**1.2)) for rank in range(1, 31)],
    "6 of 1": [1] * 6,
    "12 of 1": [1] * 12,
    "30 of 1": [1] * 30,
    "30 of 50": [50] * 30,
}


def discordant(win: float, loss: float, correlation: float) -> Scenario:
    """Right-or-wrong items. Each cluster has its own chances of a win, a loss and a tie, from a Dirichlet."""
    concentration = 1 / correlation - 1

    def draw(random: RandomState, studies: int, sizes: list[int]) -> tuple[Floats, float]:
        chances = (win, loss, 1 - win - loss)
        shares = np.array([random.gamma(concentration * p, size=(studies, len(sizes))) for p in chances])
        wins, losses = np.repeat(shares[:2] / shares.sum(0), sizes, axis=2)
        luck = random.random_sample(wins.shape)
        return 1.0 * (luck < wins) - (1 - luck < losses), win - loss

    return draw


def whole_clusters(win: float) -> Scenario:
    """The baseline fails everything, and the candidate solves all of a cluster or none of it."""

    def draw(random: RandomState, studies: int, sizes: list[int]) -> tuple[Floats, float]:
        return np.repeat(1.0 * (random.random_sample((studies, len(sizes))) < win), sizes, axis=1), win

    return draw


def fractional(baseline: float, candidate: float, concentration: float, parts: int) -> Scenario:
    """An item scores the share of its `parts` that are right. An arm's rate in a cluster is from a Beta."""

    def draw(random: RandomState, studies: int, sizes: list[int]) -> tuple[Floats, float]:
        def scores(mean: float) -> Floats:
            rates = random.beta(concentration * mean, concentration * (1 - mean), (studies, len(sizes)))
            return random.binomial(parts, np.repeat(rates, sizes, axis=1)) / parts

        return scores(candidate) - scores(baseline), candidate - baseline

    return draw


def among_noise(signal: Scenario, noise: float) -> Scenario:
    """A share of the items is replaced by a win or a loss at random."""

    def draw(random: RandomState, studies: int, sizes: list[int]) -> tuple[Floats, float]:
        differences, truth = signal(random, studies, sizes)
        luck = random.random_sample(differences.shape)
        return np.where(luck < noise, np.sign(luck - noise / 2), differences), truth * (1 - noise)

    return draw


SCENARIOS = {
    "no difference": discordant(0.15, 0.15, 0.2),
    "gain": discordant(0.3, 0.1, 0.2),
    "gain, nearly independent": discordant(0.3, 0.1, 0.01),
    "gain, strongly clustered": discordant(0.3, 0.1, 0.5),
    "sparse": discordant(0.04, 0.01, 0.2),
    "floor": discordant(0.15, 0, 0.3),
    "floor, whole clusters": whole_clusters(0.15),
    "ceiling": discordant(0.85, 0.01, 0.2),
    "fractional": fractional(0.5, 0.6, 20, 10),
    "fractional, skewed": fractional(0.02, 0.15, 3, 5),
    # The method was chosen before these were tried.
    "loss": discordant(0.05, 0.45, 0.1),
    "very sparse": discordant(0.01, 0.002, 0.1),
    "floor, large gain": discordant(0.4, 0, 0.4),
    "floor, small gain": discordant(0.07, 0, 0.15),
    "half the clusters": whole_clusters(0.5),
    "fractional, near ceiling": fractional(0.9, 0.97, 10, 4),
}

# A gain that lies in a few whole clusters. A study that drew none of them shows only unclustered noise,
# and to allow for that, every interval would have to be as wide as for one item a cluster.
KNOWN_LIMIT = {"rare whole clusters in noise": among_noise(whole_clusters(0.15), 0.1)}
