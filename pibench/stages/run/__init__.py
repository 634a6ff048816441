"""From a table of questions and some adapters to an ordinary study, and on to its report."""

from pibench.stages.run.entry import dry_run, run
from pibench.stages.run.order import Order
from pibench.stages.run.result import ArmScore, Estimate, Finding, RunResult

__all__ = ["ArmScore", "Estimate", "Finding", "Order", "RunResult", "dry_run", "run"]
