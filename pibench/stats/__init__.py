"""Paired, clustered statistics. Imports nothing from the rest of pibench."""

from pibench.stats.clusters import mean
from pibench.stats.conclusion import not_established
from pibench.stats.paired import compare, numbered
from pibench.stats.results import Difference, Interval, Method, Verdict, Weighting
from pibench.stats.significance import holm, mcnemar

# Raise this whenever a figure in a report could change.
VERSION = 1

DESCRIPTION = (
    "Differences are paired by item. Intervals use a cluster jackknife with Student's t on the effective "
    "number of clusters, widened in the manner of Wilson's interval where differences are sparse or skewed; "
    "a seeded percentile bootstrap over clusters is reported beside them."
)
DESCRIPTION_OF_TESTS = (
    "Confirmatory tests are exact McNemar tests and cluster sign-flip tests, each adjusted by Holm's method "
    "over the whole planned family."
)

__all__ = [
    "DESCRIPTION",
    "DESCRIPTION_OF_TESTS",
    "VERSION",
    "Difference",
    "Interval",
    "Method",
    "Verdict",
    "Weighting",
    "compare",
    "holm",
    "mcnemar",
    "mean",
    "not_established",
    "numbered",
]
