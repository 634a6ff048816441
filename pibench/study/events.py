"""audits/events.jsonl: what happened to a study, in order."""

from datetime import UTC, datetime
from typing import Literal

from attrs import field, frozen

EventKind = Literal[
    "bound",
    "locked",
    "amended",
    "inference_started",
    "inference_finished",
    "trial_compared",
    "compared",
    "review_exported",
    "review_imported",
    "review_locked",
    "unblinded",
]

RESULTS_SEEN: tuple[EventKind, ...] = ("compared", "unblinded")


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@frozen(kw_only=True)
class Event:
    format: int = 1
    at: str = field(factory=now)
    kind: EventKind
    detail: str = ""
