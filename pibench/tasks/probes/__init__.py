"""Errors and harmless rewrites of a reference. Expected scores follow from the edit, never from a scorer."""

from pibench.tasks.probes.calls import call_probes
from pibench.tasks.probes.quotes import card_probes, citation_probes
from pibench.tasks.probes.values import value_probes

__all__ = ["call_probes", "card_probes", "citation_probes", "value_probes"]
