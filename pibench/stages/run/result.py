"""What `run` found, and what a dry run expects, each with its few lines for the terminal."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from attrs import frozen

from pibench.study.protocol import Engine
from pibench.wording import counted, one_line, percent, shown

_GIB = 2**30


@frozen(kw_only=True)
class ArmScore:
    """`failures` counts the answers that scored 0 without being judged, by outcome."""

    arm: str
    score: float
    failures: dict[str, int]
    generated: int
    reused: int


@frozen(kw_only=True)
class Finding:
    """Candidate minus baseline. `verdict` follows from the interval alone; `established` also from Holm."""

    baseline: str
    candidate: str
    difference: float
    wins: int
    losses: int
    ties: int
    interval: tuple[float, float] | None
    verdict: Literal["better", "worse", "inconclusive"]
    p_holm: float | None
    established: Literal["better", "worse"] | None
    exploratory: bool
    conclusion: str


@frozen(kw_only=True)
class RunResult:
    scoring: str
    endpoint: str
    engine: str
    n_items: int
    n_clusters: int
    confidence: float
    arms: tuple[ArmScore, ...]
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...]
    trial: str | None
    results_digest: str
    seal: str
    report: Path

    def describe(self) -> str:
        """Ends with the report's path."""
        warnings = (f"Warning: {warning}" for warning in self.warnings)
        return "\n".join(map(one_line, [*self._scores(), *self._findings(), *warnings, str(self.report)]))

    def _scores(self) -> Iterator[str]:
        clusters = f" in {counted(self.n_clusters, 'cluster')}" * (self.n_clusters < self.n_items)
        yield f"{counted(self.n_items, 'item')}{clusters}, scored by {self.scoring}"
        width = max(len(one.arm) for one in self.arms)
        for one in self.arms:
            failures = ", ".join(
                f"{count:,} {name.replace('_', ' ')}" for name, count in one.failures.items()
            )
            yield f"  {one.arm:<{width}}  {shown(one.score, 'number')}" + f"  ({failures})" * bool(failures)

    def _findings(self) -> Iterator[str]:
        for one in self.findings:
            interval = f"{percent(self.confidence)} interval {shown(one.interval, 'interval')}"
            yield (
                f"{one.candidate} against {one.baseline}: {shown(one.difference, 'signed')}, "
                f"{interval if one.interval else 'no interval'}; "
                f"wins {one.wins:,}, losses {one.losses:,}, ties {one.ties:,}"
                + f"; Holm p {shown(one.p_holm, 'p')}"
                * (one.p_holm is not None)
            )
            yield f"  {one.conclusion}"


@frozen(kw_only=True)
class Estimate:
    """Tokens are over all arms. Bytes are for the largest model; the cache's are for its longest request."""

    engine: Engine
    n_items: int
    n_clusters: int
    arms: tuple[str, ...]
    prompt_tokens: int
    longest_prompt: int
    most_output_tokens: int
    over_context: int
    weight_bytes: int
    cache_bytes: int

    def describe(self) -> str:
        lines = [
            f"Items: {self.n_items:,} in {counted(self.n_clusters, 'cluster')}",
            f"Arms: {', '.join(self.arms)}",
            f"Tokens: {self.prompt_tokens:,} in prompts (longest {self.longest_prompt:,}), "
            f"and at most {self.most_output_tokens:,} in answers",
            f"Memory: {self.weight_bytes / _GIB:,.2f} GiB of weights, {self.cache_bytes / _GIB:,.3f} GiB "
            "of keys and values for the longest request. Python, its libraries and batching need more.",
            *[f"Warning: {counted(self.over_context, 'prompt')} would not fit the context."]
            * bool(self.over_context),
            "Nothing was written.",
        ]
        return "\n".join(map(one_line, lines))
