"""Which tokens each page of the cache holds, so that sequences can share what they have in common.

Pages form a tree for each adapter: a page's parent holds the tokens just before its own.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen

from pibench.engine.kernels import PAGE

_NO_TOKEN = -1


@frozen
class Match:
    """The first `length` tokens are cached: in the full pages `shared`, and then in part of `partial`."""

    shared: list[int]
    partial: int | None
    length: int


def _root(adapter: int) -> int:
    """Negative, so that it is no page."""
    return -2 - adapter


class Pages:
    def __init__(self, count: int, copy: Callable[[int, int], None]) -> None:
        self._copy = copy
        self._tokens = np.full((count, PAGE), _NO_TOKEN, np.int32)
        self._users = [0] * count
        self._parent: dict[int, int] = {}
        self._children: defaultdict[int, list[int]] = defaultdict(list)
        # Oldest first. A page is always released before its parent, so it is reused before it too.
        self._idle: dict[int, None] = dict.fromkeys(range(count))

    def match(self, adapter: int, tokens: Sequence[int]) -> Match:
        shared: list[int] = []
        for start in range(0, len(tokens), PAGE):
            children = self._children.get(shared[-1] if shared else _root(adapter))
            if not children:
                break
            wanted = tokens[start : start + PAGE]
            lengths = (self._tokens[children, : len(wanted)] == wanted).cumprod(axis=1).sum(axis=1)
            best, length = children[lengths.argmax()], int(lengths.max())
            if length < PAGE:
                return Match(shared, best if length else None, start + length)
            shared.append(best)
        return Match(shared, None, len(shared) * PAGE)

    def take(self, adapter: int, match: Match, count: int) -> list[int] | None:
        """`count` pages that begin with all that matched, or None if there is no room yet."""
        waking = sum(page in self._idle for page in match.shared)
        if count - len(match.shared) + waking > len(self._idle):
            return None
        pages, rest = list(match.shared), match.length % PAGE
        partial = [] if match.partial is None else self._tokens[match.partial, :rest].tolist()
        for page in pages:
            self._idle.pop(page, None)
        while len(pages) < count:
            pages.append(self._reuse_oldest(pages[-1] if pages else _root(adapter)))
        for page in pages:
            self._users[page] += 1
        if match.partial is not None:
            self._copy(match.partial, pages[len(match.shared)])
            self._tokens[pages[len(match.shared)], :rest] = partial
        return pages

    def _reuse_oldest(self, parent: int) -> int:
        page = next(iter(self._idle))
        del self._idle[page]
        if page in self._parent:
            self._children[self._parent[page]].remove(page)
        self._tokens[page] = _NO_TOKEN
        self._parent[page] = parent
        self._children[parent].append(page)
        return page

    def fill(self, pages: Sequence[int], start: int, tokens: Sequence[int]) -> None:
        """Note that these tokens' keys and values are now in the cache."""
        for position, token in enumerate(tokens, start):
            self._tokens[pages[position // PAGE], position % PAGE] = token

    def release(self, pages: Sequence[int]) -> None:
        for page in reversed(pages):
            self._users[page] -= 1
            if not self._users[page]:
                self._idle[page] = None
