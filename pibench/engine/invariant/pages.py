"""Which tokens each page of the cache holds, so that sequences can share what they have in common.

Pages form a tree for each adapter: a page's parent holds the tokens just before its own.
"""

from bisect import bisect_left, insort
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence

from attrs import frozen

from pibench.engine.kernels import PAGE

Tokens = tuple[int, ...]


@frozen
class Match:
    """The first `length` tokens are cached: in the full pages `shared`, and then in part of `partial`."""

    shared: list[int]
    partial: int | None
    length: int


def _root(adapter: int) -> int:
    """Negative, so that it is no page."""
    return -2 - adapter


def _common_length(one: Tokens, other: Tokens) -> int:
    if one == other:
        return len(one)
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


class Pages:
    def __init__(self, count: int, copy: Callable[[int, int], None]) -> None:
        self._copy = copy
        self._tokens: list[Tokens] = [()] * count
        self._users = [0] * count
        self._parent: dict[int, int] = {}
        # Sorted, so that the child that shares most with some tokens is next to their place.
        self._children: defaultdict[int, list[tuple[Tokens, int]]] = defaultdict(list)
        # Oldest first. A page is always released before its parent, so it is reused before it too.
        self._idle: OrderedDict[int, None] = OrderedDict.fromkeys(range(count))

    def match(self, adapter: int, tokens: Sequence[int]) -> Match:
        shared: list[int] = []
        for start in range(0, len(tokens), PAGE):
            children = self._children.get(shared[-1] if shared else _root(adapter))
            if not children:
                break
            wanted = tuple(tokens[start : start + PAGE])
            place = bisect_left(children, (wanted,))
            near = children[max(place - 1, 0) : place + 1]
            length, best = max((_common_length(wanted, held), page) for held, page in near)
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
        partial = () if match.partial is None else self._tokens[match.partial][:rest]
        for page in pages:
            self._idle.pop(page, None)
        while len(pages) < count:
            pages.append(self._reuse_oldest(pages[-1] if pages else _root(adapter)))
        for page in pages:
            self._users[page] += 1
        if match.partial is not None:
            self._copy(match.partial, pages[len(match.shared)])
            self._hold(pages[len(match.shared)], partial)
        return pages

    def _reuse_oldest(self, parent: int) -> int:
        page, _ = self._idle.popitem(last=False)
        self._hold(page, ())
        self._parent[page] = parent
        return page

    def _hold(self, page: int, tokens: Tokens) -> None:
        """An empty page is not listed among its parent's children."""
        if held := self._tokens[page]:
            siblings = self._children[self._parent[page]]
            del siblings[bisect_left(siblings, (held, page))]
        if tokens:
            insort(self._children[self._parent[page]], (tokens, page))
        self._tokens[page] = tokens

    def fill(self, pages: Sequence[int], tokens: Sequence[int], start: int, stop: int) -> None:
        """Note that the keys and values of these of a sequence's tokens are now in the cache."""
        for first in range(start // PAGE * PAGE, stop, PAGE):
            page, last = pages[first // PAGE], min(first + PAGE, stop)
            if last - first > len(self._tokens[page]):  # A shared page may be written again.
                self._hold(page, tuple(tokens[first:last]))

    def release(self, pages: Sequence[int]) -> None:
        for page in reversed(pages):
            self._users[page] -= 1
            if not self._users[page]:
                self._idle[page] = None
