"""The research workflow: a rule-based coordinator, its tools and its checks."""

from pibench.tasks.workflow.item import WorkflowItem

__all__ = ["WorkflowItem"]
