"""analysis_plan.json: what is compared, fixed before anyone sees a comparison."""

from typing import Literal

from attrs import field, frozen


@frozen(kw_only=True)
class Endpoint:
    """One score of one task, over its items of the given kinds (default: all of them)."""

    name: str
    task: str
    score: str
    kinds: tuple[str, ...] | None = None
    source: Literal["program", "review"] = "program"
    weighting: Literal["item", "cluster"] = "item"


@frozen(kw_only=True)
class Comparison:
    name: str
    baseline: str
    candidate: str
    role: Literal["primary", "stage"] = "primary"
    tasks: tuple[str, ...] | None = None


@frozen(kw_only=True)
class ReviewRule:
    """How reviewers' scores are combined, and when a delivery is usable."""

    combine: Literal["mean", "median", "minimum"] = "mean"
    min_total: int = 8
    allow_zero: bool = False


@frozen(kw_only=True)
class Plan:
    format: int = 1
    seed: int
    draws: int = 10_000
    confidence: float = 0.95
    endpoints: tuple[Endpoint, ...]
    comparisons: tuple[Comparison, ...]
    confirmatory: tuple[str, ...] = ()
    review: ReviewRule = field(factory=ReviewRule)
