"""Take conversations to their end on a backend. Every request to a model goes through here."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pibench import progress
from pibench.backends import Backend
from pibench.records import Record
from pibench.tasks.attempt import Exchange

Driven = TypeVar("Driven", bound=Exchange[Any])


def drive(
    attempts: Sequence[Driven],
    backend: Backend,
    records: dict[str, Record],
    keep: Callable[[Record], Record] = lambda record: record,
    moved: Callable[[Driven], None] = lambda attempt: None,
) -> None:
    """Make each request that `records` lacks, once, and add its record there.

    `keep` gets each record before any task does. `moved` gets an attempt each time it has gone on.
    """
    waiting: defaultdict[str, list[Driven]] = defaultdict(list)
    with progress.bar(len(attempts), backend.load.model) as bar:

        def advance(attempt: Driven) -> None:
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
