"""Which worker gets which request. Requests with a common beginning go to the same one, which caches it."""

from collections import deque
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from pibench.records import Request

W = TypeVar("W", bound=Hashable)


def _text(request: Request) -> str:
    return "\0".join([request.setup.digest, *(message.content for message in request.messages)])


def _common_length(one: Request, other: Request) -> int:
    first, second = _text(one), _text(other)
    return next((at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(first))


def _cut_near(requests: list[Request], place: int) -> int:
    """Close to `place`, where neighbours have the least in common."""
    reach = min(max(place, 1) // 4 + 1, 16)
    places = range(max(place - reach, 1), min(place + reach + 1, len(requests)))
    return min(
        places, key=lambda at: (_common_length(*requests[at - 1 : at + 1]), abs(at - place)), default=place
    )


class Shares(Generic[W]):
    """Each worker has a queue of its own. One that falls idle takes the far half of the longest."""

    def __init__(self, workers: Iterable[W]) -> None:
        self._queues: dict[W, deque[Request]] = {worker: deque() for worker in workers}
        self._unassigned: list[Request] = []
        self._served_by: dict[int, W] = {}

    def add(self, request: Request) -> None:
        earlier_turn = hash((request.setup.digest, request.messages[:-2]))
        if (worker := self._served_by.get(earlier_turn)) in self._queues:
            self._queues[worker].appendleft(request)
        else:
            self._unassigned.append(request)

    def take(self, worker: W, most: int, idle: bool) -> list[Request]:
        self._deal()
        queue = self._queues[worker]
        if idle and not queue:
            longest = max(self._queues.values(), key=len)
            keep = _cut_near(list(longest), len(longest) // 2) if len(longest) > 1 else 0
            queue.extendleft(longest.pop() for _ in range(len(longest) - keep))
        taken = [queue.popleft() for _ in range(min(most, len(queue)))]
        self._served_by.update((hash((one.setup.digest, one.messages)), worker) for one in taken)
        return taken

    def lose(self, worker: W, unanswered: Iterable[Request]) -> None:
        self._unassigned += [*unanswered, *self._queues.pop(worker)]

    def _deal(self) -> None:
        rest, self._unassigned = sorted(self._unassigned, key=_text), []
        for left, queue in zip(range(len(self._queues), 0, -1), self._queues.values(), strict=True):
            cut = _cut_near(rest, len(rest) // left) if left > 1 else len(rest)
            queue += rest[:cut]
            rest = rest[cut:]
