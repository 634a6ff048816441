"""Figures at a stated precision, at which they are equal on every machine."""

from attrs import evolve

from pibench.stats.results import Difference, Interval

DECIMALS = 6
SIGNIFICANT_DIGITS = 6
# Figures such as 1/128 lie exactly between two roundings, where the last bit would decide.
# Rounding to a few more digits first removes that bit.
_GUARD_DIGITS = 4


def figure(value: float, extra: int = 0) -> float:
    return round(round(value, DECIMALS + extra + _GUARD_DIGITS), DECIMALS + extra) + 0.0  # -0.0 + 0.0 is 0.0


def ends(interval: Interval, extra: int = 0) -> Interval:
    return figure(interval[0], extra), figure(interval[1], extra)


def p_value(p: float) -> float:
    guarded = float(f"{p:.{SIGNIFICANT_DIGITS + _GUARD_DIGITS}g}")
    return float(f"{guarded:.{SIGNIFICANT_DIGITS}g}")


def difference(result: Difference) -> Difference:
    extra = result.extra_decimals
    return evolve(
        result,
        effective_clusters=figure(result.effective_clusters),
        baseline_mean=figure(result.baseline_mean, extra),
        candidate_mean=figure(result.candidate_mean, extra),
        difference=figure(result.difference, extra),
        mcnemar_p=None if result.mcnemar_p is None else p_value(result.mcnemar_p),
        cluster_p=p_value(result.cluster_p),
        bootstrap_interval=ends(result.bootstrap_interval, extra),
        interval=None if result.interval is None else ends(result.interval, extra),
        detectable=None if result.detectable is None else figure(result.detectable, extra),
    )
