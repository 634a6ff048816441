"""Multiple-choice questions about diagrams, for any backend: from a data set to a CSV and a report."""

from pibench.stages.diagrams.order import Order, Settings
from pibench.stages.diagrams.steps import Result, diagrams

__all__ = ["Order", "Result", "Settings", "diagrams"]
