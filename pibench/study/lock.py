"""lock/study.json: the digests of the data, the protocol and the plan, and any amendments."""

from attrs import frozen

from pibench.study.plan import Plan
from pibench.study.protocol import Protocol


@frozen(kw_only=True)
class Amendment:
    """A change made after results were seen. `changed` names the files; the rest is what it replaced."""

    at: str
    reason: str
    changed: tuple[str, ...]
    plan_before: Plan
    protocol_before: Protocol | None = None


@frozen(kw_only=True)
class Lock:
    """`files` holds `protocol.json`, `analysis_plan.json` and every `data/...` file that is not bound."""

    format: int = 1
    files: dict[str, str]
    plan: Plan
    protocol: Protocol | None = None
    amendments: tuple[Amendment, ...] = ()
