"""Slots of recurrent state: one for each live sequence, and the rest as snapshots at the ends of pages.

Keys and values can be shared up to any token. A recurrence can be taken up only where it was saved.
"""

from collections.abc import Callable, Iterable, Sequence

from pibench.engine.kernels import PAGE


class States:
    def __init__(self, count: int, copy: Callable[[int, int], None]) -> None:
        self.count, self._copy = count, copy
        self._free = list(range(count))
        self._after_page: dict[int, int] = {}  # Least recently used first.

    def resume(self, pages: Sequence[int]) -> tuple[int, int]:
        """A slot for a sequence that begins with these full pages, and how many tokens it has taken in."""
        done = next((at + 1 for at in reversed(range(len(pages))) if pages[at] in self._after_page), 0)
        if not done:
            return self._take(), 0
        page = pages[done - 1]
        snapshot = self._after_page[page] = self._after_page.pop(page)
        slot = self._take()
        self._copy(snapshot, slot)
        return slot, done * PAGE

    def save(self, slot: int, page: int) -> None:
        if page not in self._after_page and (self._free or self._after_page):
            snapshot = self._take()
            self._copy(slot, snapshot)
            self._after_page[page] = snapshot

    def forget(self, pages: Iterable[int]) -> None:
        self._free += [self._after_page.pop(page) for page in pages if page in self._after_page]

    def release(self, slot: int) -> None:
        self._free.append(slot)

    def _take(self) -> int:
        return self._free.pop() if self._free else self._after_page.pop(next(iter(self._after_page)))
