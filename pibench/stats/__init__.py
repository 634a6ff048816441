"""Paired, clustered statistics. Imports nothing from the rest of pibench."""

from pibench.stats.results import Difference, Interval, Method, Verdict, Weighting

# Raise this whenever a figure in a report could change.
VERSION = 1

__all__ = ["VERSION", "Difference", "Interval", "Method", "Verdict", "Weighting"]
