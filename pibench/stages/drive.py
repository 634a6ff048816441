"""Take attempts to their end on a backend."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeVar

from pibench.backends import Backend
from pibench.records import Record, Request
from pibench.stages import progress


class Driven(Protocol):
    """`request` is what it waits for, or None once it has ended."""

    request: Request | None

    def catch_up(self, records: Mapping[str, Record]) -> None: ...


Attempt = TypeVar("Attempt", bound=Driven)


def drive(
    attempts: Sequence[Attempt],
    backend: Backend,
    records: dict[str, Record],
    keep: Callable[[Record], Record] = lambda record: record,
    moved: Callable[[Attempt], None] = lambda attempt: None,
) -> None:
    """Make each request that `records` lacks, once, and add its record there.

    `keep` gets each record before any task does. `moved` gets an attempt each time it has gone on.
    """
    waiting: defaultdict[str, list[Attempt]] = defaultdict(list)
    with progress.bar(len(attempts), backend.load.model) as bar:

        def advance(attempt: Attempt) -> None:
            attempt.catch_up(records)
            moved(attempt)
            if attempt.request is None:
                bar.update()
                return
            if attempt.request.digest not in waiting:
                backend.submit(attempt.request)
            waiting[attempt.request.digest].append(attempt)

        for attempt in attempts:
            advance(attempt)
        for record in backend.records():
            records[record.request] = keep(record)
            for attempt in waiting.pop(record.request):
                advance(attempt)
