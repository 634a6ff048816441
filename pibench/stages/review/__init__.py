"""Blinded review of deliveries: export, import, lock, unblind."""
