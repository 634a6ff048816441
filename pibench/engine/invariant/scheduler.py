"""Continuous batching: which tokens of which sequences go into the next step."""

import heapq
import itertools
from array import array
from collections.abc import Callable
from os.path import commonprefix

from attrs import Factory, define, frozen

from pibench.engine.invariant.pages import Pages
from pibench.engine.jobs import Job, Output
from pibench.engine.kernels.attention import PAGE

STEP_TOKENS = 384
# A request waits one step for a prefix that is being computed, if that saves this many tokens.
WORTH_WAITING_FOR = 16


@define(eq=False)
class Sequence:
    """`tokens` is all that is known. The first `computed` of them are in `pages`."""

    output: Output
    adapter: int | None
    tokens: list[int]
    pages: list[int] = Factory(list)
    computed: int = 0

    @property
    def ended(self) -> bool:
        job, made = self.output.job, self.output.token_ids
        if job.forced:
            return len(made) == len(job.forced)
        return len(made) == job.max_new_tokens or (bool(made) and made[-1] in job.end_tokens)


@frozen
class Chunk:
    sequence: Sequence
    start: int
    stop: int


def pages_needed(job: Job) -> int:
    """The last token is never fed back."""
    return -(-(len(job.prompt) + job.max_new_tokens - 1) // PAGE)


class Scheduler:
    """A sequence gets all its pages when it starts, so none is ever interrupted."""

    def __init__(self, page_count: int, batch_size: int, copy_page: Callable[[int, int], None]) -> None:
        self._pages = Pages(page_count)
        self._batch_size, self._copy_page = batch_size, copy_page
        self._waiting: list[tuple[int, int, bytes, int, Job, int | None]] = []
        self._arrivals = itertools.count()
        self._running: list[Sequence] = []

    def add(self, job: Job, adapter: int | None) -> None:
        """Long answers start first, for a short tail. Then sorted prompts put shared prefixes side by side."""
        order = (
            -job.max_new_tokens,
            Pages.root(adapter),
            array("i", job.prompt).tobytes(),
            next(self._arrivals),
        )
        heapq.heappush(self._waiting, (*order, job, adapter))

    def schedule(self) -> list[Chunk]:
        room = STEP_TOKENS + len(self._running)
        pending = sum(len(sequence.tokens) - sequence.computed for sequence in self._running)
        while self._waiting and len(self._running) < self._batch_size and pending < room:
            if (sequence := self._admit(*self._waiting[0][-2:])) is None:
                break
            heapq.heappop(self._waiting)
            self._running.append(sequence)
            pending += len(sequence.tokens) - sequence.computed
        chunks = []
        for sequence in self._running:
            count = min(len(sequence.tokens) - sequence.computed, max(room, 1))
            chunks.append(Chunk(sequence, sequence.computed, sequence.computed + count))
            room -= count
        return sorted(chunks, key=lambda chunk: Pages.root(chunk.sequence.adapter))

    def _admit(self, job: Job, adapter: int | None) -> Sequence | None:
        # The prompt's last token is always computed, since its logits are needed.
        root, reusable = Pages.root(adapter), list(job.prompt[:-1])
        match = self._pages.match(root, reusable)
        for other in self._running:
            if other.adapter == adapter and not other.output.token_ids:
                common = len(commonprefix([other.tokens, reusable]))  # type: ignore[type-var]
                if common >= match.length + WORTH_WAITING_FOR:
                    return None
        pages = self._pages.take(root, match, pages_needed(job))
        if pages is None:
            return None
        if match.partial is not None:
            self._copy_page(match.partial, pages[len(match.shared)])
            start = len(match.shared) * PAGE
            self._pages.fill(pages, start, reusable[start : match.length])
        output = Output(job, cached_tokens=match.length)
        return Sequence(output, adapter, [*job.prompt, *job.forced[:-1]], pages, match.length)

    def complete(self, chunks: list[Chunk]) -> list[Sequence]:
        """Note a step's work, and return the sequences that it ended."""
        for chunk in chunks:
            sequence = chunk.sequence
            self._pages.fill(sequence.pages, chunk.start, sequence.tokens[chunk.start : chunk.stop])
            sequence.computed = chunk.stop
        ended = [sequence for sequence in self._running if sequence.ended]
        for sequence in ended:
            self._pages.release(sequence.pages)
            self._running.remove(sequence)
        return ended
