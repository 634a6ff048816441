"""A study's files: what they hold and where they lie."""

from pibench.study.folder import Study

__all__ = ["Study"]
