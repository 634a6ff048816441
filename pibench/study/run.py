"""runs/run.json: how each arm was set up, and the sessions that made its records."""

from typing import Any

from attrs import Factory, field, frozen
from attrs.validators import ge, le

from pibench.records import Setup


@frozen(kw_only=True)
class Load:
    """One base with its adapters. The adapters' fields are by arm; `workers` describes a cluster's."""

    model: str
    seconds: float
    end_tokens: tuple[int, ...] = ()
    overridden_defaults: tuple[str, ...] = ()
    adapter_tensors: dict[str, int] = Factory(dict)
    adapter_changes_logits: dict[str, bool] = Factory(dict)
    workers: tuple[dict[str, str], ...] = ()


@frozen(kw_only=True)
class Session:
    """One `pibench infer`. `seconds` is its wall time, or null if it was stopped."""

    id: str
    started: str
    environment: dict[str, str]
    tools: dict[str, str] = Factory(dict)
    loads: tuple[Load, ...] = ()
    seconds: float | None = None


@frozen(kw_only=True)
class Run:
    """A record is fresh if the last session made it, and reused otherwise."""

    format: int = 1
    setups: dict[str, Setup]
    sessions: tuple[Session, ...]


@frozen(kw_only=True)
class JournalledStep:
    """A line of runs/steps.jsonl. `opening` is the digest of the attempt's first request."""

    format: int = 1
    arm: str
    task: str
    item: str
    opening: str
    number: int
    node: str
    detail: dict[str, Any]


@frozen(kw_only=True)
class Ruling:
    """A line of runs/rulings.jsonl. `key` is a digest of the study's own scorer and all that it was given."""

    format: int = 1
    key: str
    score: float = field(validator=[ge(0.0), le(1.0)])
    reason: str
