"""Banks of items: reading, clustering and checking them."""

from pibench.banks.checks import bank_problems
from pibench.banks.clusters import clusters_of
from pibench.banks.files import bank_bytes, read_bank, read_banks

__all__ = ["bank_bytes", "bank_problems", "clusters_of", "read_bank", "read_banks"]
