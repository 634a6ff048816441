"""A finished study, frozen: a copy of it, and pages and tables that follow from that copy alone."""

from pibench.stages.report.freeze import Frozen, report
from pibench.stages.report.results import Results, results_of

__all__ = ["Frozen", "Results", "report", "results_of"]
