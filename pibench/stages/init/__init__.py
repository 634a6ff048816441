"""A study that stands alone: it carries this pibench, its locks and the sessions that run it."""

from pibench.stages.init.replication import add_replication_files

__all__ = ["add_replication_files"]
