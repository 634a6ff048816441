"""Hold a report's recorded outputs against the bound models, here."""

from pibench.stages.replicate.audit import Audit, audit
from pibench.stages.replicate.choose import replicate
from pibench.stages.replicate.original import Rig, Sample, original
from pibench.stages.replicate.regenerate import Replication, regenerate

__all__ = ["Audit", "Replication", "Rig", "Sample", "audit", "original", "regenerate", "replicate"]
