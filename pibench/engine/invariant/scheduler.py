"""Continuous batching: which tokens of which sequences go into the next step."""

import heapq
import itertools
from array import array

from attrs import Factory, define, frozen

from pibench.engine.invariant.pages import Match, Pages
from pibench.engine.invariant.states import States
from pibench.engine.jobs import Job, Output
from pibench.engine.kernels import PAGE

# A request waits one step for a prefix that is being computed, if that saves this many tokens.
WORTH_WAITING_FOR = 16


@define(eq=False)
class Sequence:
    """`tokens` is all that is known, and the first `computed` of them are in `pages` and in `state`.

    A chunk ends at each of `snapshots`, where the recurrent state is saved.
    """

    output: Output
    adapter: int
    tokens: list[int]
    pages: list[int]
    computed: int
    state: int = 0
    snapshots: list[int] = Factory(list)

    @property
    def pending(self) -> int:
        return (self.snapshots[0] if self.snapshots else len(self.tokens)) - self.computed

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
    return -(-(len(job.prompt) + (len(job.forced) or job.max_new_tokens) - 1) // PAGE)


class Scheduler:
    """A sequence gets all its pages when it starts, so none is ever interrupted."""

    def __init__(self, pages: Pages, states: States | None, batch_size: int, step_tokens: int) -> None:
        self._pages, self._states, self._step_tokens = pages, states, step_tokens
        self._batch_size = min(batch_size, states.count) if states else batch_size
        self._waiting: list[tuple[int, int, bytes, int, Job]] = []
        self._arrivals = itertools.count()
        self._running: list[Sequence] = []

    def add(self, job: Job, adapter: int) -> None:
        """Long answers start first, for a short tail. Sorted prompts put shared prefixes side by side."""
        prompt = array("i", job.prompt).tobytes()
        heapq.heappush(self._waiting, (-job.max_new_tokens, adapter, prompt, next(self._arrivals), job))

    def schedule(self) -> list[Chunk]:
        room = self._step_tokens + len(self._running)
        pending = sum(sequence.pending for sequence in self._running)
        while self._waiting and len(self._running) < self._batch_size and pending < room:
            _, adapter, _, _, job = self._waiting[0]
            if (sequence := self._admit(job, adapter)) is None:
                break
            heapq.heappop(self._waiting)
            self._running.append(sequence)
            pending += sequence.pending
        chunks = []
        for sequence in self._running:
            count = min(sequence.pending, max(room, 1))
            chunks.append(Chunk(sequence, sequence.computed, sequence.computed + count))
            room -= count
        return sorted(chunks, key=lambda chunk: chunk.sequence.adapter)

    def _admit(self, job: Job, adapter: int) -> Sequence | None:
        # The prompt's last token is always computed, since its logits are needed.
        reusable = list(job.prompt[:-1])
        match = self._pages.match(adapter, reusable)
        if self._better_match_is_coming(adapter, reusable, match):
            return None
        if (pages := self._pages.take(adapter, match, pages_needed(job))) is None:
            return None
        sequence = Sequence(Output(job), adapter, [*job.prompt, *job.forced[:-1]], pages, match.length)
        if self._states:
            self._states.forget(pages[len(match.shared) :])
            # Shared pages past the snapshot are written again, with the very bits that they hold.
            sequence.state, sequence.computed = self._states.resume(match.shared)
            # Later requests are likely to branch off where this one did, or to go on from its prompt.
            likely = {len(match.shared) * PAGE, len(reusable) // PAGE * PAGE}
            sequence.snapshots = sorted(position for position in likely if position > sequence.computed)
        sequence.output.cached_tokens = sequence.computed
        return sequence

    def _better_match_is_coming(self, adapter: int, tokens: list[int], match: Match) -> bool:
        enough = match.length + WORTH_WAITING_FOR
        return len(tokens) >= enough and any(
            other.adapter == adapter and other.computed < enough and other.tokens[:enough] == tokens[:enough]
            for other in self._running
        )

    def complete(self, chunks: list[Chunk]) -> list[Sequence]:
        """Note a step's work, and return the sequences that it ended."""
        for chunk in chunks:
            sequence = chunk.sequence
            self._pages.fill(sequence.pages, sequence.tokens, chunk.start, chunk.stop)
            sequence.computed = chunk.stop
            if self._states and sequence.snapshots[:1] == [chunk.stop]:
                self._states.save(sequence.state, sequence.pages[sequence.snapshots.pop(0) // PAGE - 1])
        ended = [sequence for sequence in self._running if sequence.ended]
        for sequence in ended:
            self._running.remove(sequence)
            self._pages.release(sequence.pages)
            if self._states:
                self._states.release(sequence.state)
        return ended
