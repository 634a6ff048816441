"""analysis_plan.json: what is compared, fixed before anyone sees a comparison."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from attrs import field, frozen
from attrs.validators import ge, le, lt, max_len, min_len, optional

# An `added` comparison came after results were seen. Like a `stage`, it is outside the Holm family.
Role = Literal["primary", "stage", "added"]

MOST_COMPARISONS = 200


@frozen(kw_only=True)
class Endpoint:
    """One score of one task, over its items of the given kinds (default: all of them)."""

    name: str = field(validator=min_len(1))
    task: str
    score: str
    kinds: tuple[str, ...] | None = field(default=None, validator=optional(min_len(1)))
    source: Literal["program", "review"] = "program"
    weighting: Literal["item", "cluster"] = "item"

    def covers(self, kind: str) -> bool:
        return self.kinds is None or kind in self.kinds


@frozen(kw_only=True)
class Comparison:
    """Two arms, on every endpoint of the given tasks (default: all that both arms take)."""

    name: str = field(validator=min_len(1))
    baseline: str
    candidate: str
    role: Role = "primary"
    tasks: tuple[str, ...] | None = field(default=None, validator=optional(min_len(1)))

    def __attrs_post_init__(self) -> None:
        if self.baseline == self.candidate:
            raise ValueError(f"{self.name!r} compares {self.baseline!r} with itself; name two different arms")


@frozen(kw_only=True)
class ReviewRule:
    """How reviewers' scores are combined, and when a delivery is usable."""

    combine: Literal["mean", "median", "minimum"] = "mean"
    min_total: int = field(default=8, validator=[ge(0), le(10)])
    allow_zero: bool = False


@frozen(kw_only=True)
class Plan:
    """The Holm family is every primary comparison on every endpoint that `confirmatory` names."""

    format: int = 1
    seed: int = field(validator=[ge(0), lt(2**32)])
    draws: int = field(default=10_000, validator=[ge(1000), le(100_000)])
    confidence: float = field(default=0.95, validator=[ge(0.5), le(0.999)])
    endpoints: tuple[Endpoint, ...] = field(validator=[min_len(1), max_len(200)])
    comparisons: tuple[Comparison, ...] = field(validator=max_len(MOST_COMPARISONS))
    confirmatory: tuple[str, ...] = ()
    review: ReviewRule = field(factory=ReviewRule)

    def __attrs_post_init__(self) -> None:
        if problems := list(self._problems()):
            raise ValueError("; ".join(problems))

    def family(self) -> list[tuple[Comparison, Endpoint]]:
        endpoints = {endpoint.name: endpoint for endpoint in self.endpoints}
        primary = (comparison for comparison in self.comparisons if comparison.role == "primary")
        return [(comparison, endpoints[name]) for comparison in primary for name in self.confirmatory]

    def _problems(self) -> Iterator[str]:
        endpoints = [endpoint.name for endpoint in self.endpoints]
        comparisons = [comparison.name for comparison in self.comparisons]
        lists = {"endpoints": endpoints, "comparisons": comparisons, "confirmatory": list(self.confirmatory)}
        for where, names in lists.items():
            for name, count in Counter(names).items():
                if count > 1:
                    yield f"'{where}' has {name!r} {count} times, and each name may occur once"
        if unknown := sorted(set(self.confirmatory) - set(endpoints)):
            yield f"'confirmatory' names {unknown}, but the endpoints are {endpoints}"
        if self.confirmatory and all(comparison.role != "primary" for comparison in self.comparisons):
            yield "'confirmatory' needs a comparison whose role is 'primary', and there is none"
