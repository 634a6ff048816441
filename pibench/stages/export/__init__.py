"""A report in the format of Every Eval Ever (https://github.com/evaleval/every_eval_ever)."""

from pibench.stages.export.records import export

__all__ = ["export"]
