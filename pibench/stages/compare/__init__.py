"""Paired statistics for results that were made elsewhere: long tables, lm-eval samples and Inspect logs."""

from pibench.stages.compare.compared import Compared
from pibench.stages.compare.run import compare

__all__ = ["Compared", "compare"]
