"""Many requests to one service: a bounded number at a time, each tried until it has an answer."""

import heapq
import itertools
import queue
import random
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from pibench.backends.services.calls import Fault, Service
from pibench.errors import Incomplete

DEFAULT_CONCURRENCY = 8
MAX_TRIES = 10
FIRST_WAIT_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 30.0
LONGEST_RETRY_AFTER_SECONDS = 600.0
# No new request starts while this many times the concurrency are waiting to be tried again.
_BACKLOG = 2
# One bad image fails all its trials, so it takes more than those to show that every request would fail.
_REFUSED_IN_A_ROW = 100

Asked = TypeVar("Asked")
Result = TypeVar("Result")


class Dispatcher(Generic[Asked, Result]):
    """`call` gets a request and the number of its try.

    A request that waits gives up its place, so a few rate limits do not stall the others.
    """

    def __init__(
        self, service: Service, call: Callable[[Asked, int], Result], concurrency: int | None
    ) -> None:
        self._service, self._call, self._concurrency = service, call, concurrency or DEFAULT_CONCURRENCY
        self._new: deque[Asked] = deque()
        self._waiting: list[tuple[float, int, Asked, int]] = []
        self._arrivals, self._jitter = itertools.count(), random.Random()
        self._outcomes: queue.SimpleQueue[tuple[Asked, int, Result | BaseException]] = queue.SimpleQueue()
        self._running = self._failures_in_a_row = 0
        self._failures: Counter[str] = Counter()
        self._stopped_by: BaseException | None = None

    def submit(self, request: Asked) -> None:
        self._new.append(request)

    def results(self) -> Iterator[Result]:
        """Whatever stops the run, the answers that are on their way are yielded first."""
        while self._start_due() or self._running or (self._waiting and not self._stopped_by):
            try:
                request, tries, outcome = self._outcomes.get(timeout=self._seconds_to_next_start())
            except queue.Empty:
                continue
            self._running -= 1
            if isinstance(outcome, Fault):
                self._retry_or_give_up(request, tries, outcome)
            elif isinstance(outcome, BaseException):
                self._stopped_by = outcome
            else:
                self._failures_in_a_row = 0
                self._start_due()
                yield outcome
        if self._stopped_by:
            raise self._stopped_by
        if self._failures:
            raise self._incomplete()

    def _start_due(self) -> bool:
        before = self._running
        while self._running < self._concurrency and not self._stopped_by:
            if self._waiting and self._waiting[0][0] <= time.monotonic():
                _, _, request, tries = heapq.heappop(self._waiting)
            elif self._new and len(self._waiting) < _BACKLOG * self._concurrency:
                request, tries = self._new.popleft(), 0
            else:
                break
            self._running += 1
            # A daemon, so that Ctrl-C does not wait for a slow server.
            threading.Thread(target=self._attempt, args=(request, tries + 1), daemon=True).start()
        return self._running > before

    def _seconds_to_next_start(self) -> float | None:
        if self._waiting and self._running < self._concurrency and not self._stopped_by:
            return max(self._waiting[0][0] - time.monotonic(), 0)
        return None

    def _attempt(self, request: Asked, tries: int) -> None:
        try:
            self._outcomes.put((request, tries, self._call(request, tries)))
        except BaseException as error:
            self._outcomes.put((request, tries, error))

    def _retry_or_give_up(self, request: Asked, tries: int, fault: Fault) -> None:
        backoff = min(FIRST_WAIT_SECONDS * 2 ** (tries - 1), LONGEST_BACKOFF_SECONDS)
        wait = max(fault.retry_after or 0, backoff * self._jitter.uniform(0.5, 1))
        if fault.passing and tries < MAX_TRIES and wait <= LONGEST_RETRY_AFTER_SECONDS:
            heapq.heappush(self._waiting, (time.monotonic() + wait, next(self._arrivals), request, tries))
            return
        self._failures[fault.describe(self._service.connection)] += 1
        self._failures_in_a_row += 1
        patience = self._concurrency if fault.passing else _REFUSED_IN_A_ROW
        if fault.fatal:
            self._stopped_by = self._service.error(fault)
        elif self._failures_in_a_row >= patience or wait > LONGEST_RETRY_AFTER_SECONDS:
            self._stopped_by = self._incomplete()

    def _incomplete(self) -> Incomplete:
        return Incomplete(
            f"Some requests to {self._service.connection.model} got no answer. None of them is scored. "
            "Repeat the command.",
            (f"{count} × {reason}" for reason, count in self._failures.most_common(5)),
        )
