"""Verdicts and reviews to figures, as the locked plan prescribes."""

from pibench.stages.analysis.figures import analyse
from pibench.stages.analysis.problems import plan_problems
from pibench.stages.analysis.results import Analysis, ArmMean, ConfirmatoryTest, Contrast

__all__ = ["Analysis", "ArmMean", "ConfirmatoryTest", "Contrast", "analyse", "plan_problems"]
