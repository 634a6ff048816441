"""Python's collector of cycles, held back while pibench works."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# New objects between two searches of the young ones, and such searches between two of the older ones.
_THRESHOLDS = 200_000, 100


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Imports and records make millions of objects that last, and each search for cycles visits them."""
    before = gc.get_threshold()
    gc.set_threshold(*_THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*before)
