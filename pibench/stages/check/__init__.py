"""Verify a report, with no model and no network."""

from pibench.stages.check.compare import Checked, check
from pibench.stages.check.seal import Sealed, require_sealed, sealed_study
from pibench.stages.check.unpack import opened

__all__ = ["Checked", "Sealed", "check", "opened", "require_sealed", "sealed_study"]
