"""A locked plan, carried out."""

from collections.abc import Iterator

import numpy as np
from attrs import frozen

from pibench import stats
from pibench.errors import BadInput, Mismatch
from pibench.stages.analysis.amendments import Amendments
from pibench.stages.analysis.columns import Columns, columns_of
from pibench.stages.analysis.confirmatory import confirm
from pibench.stages.analysis.problems import compared_tasks, plan_problems
from pibench.stages.analysis.results import Analysis, ArmMean, Contrast
from pibench.stages.review.results import ReviewResults
from pibench.stages.score import Scores
from pibench.stats import rounding
from pibench.study import Study
from pibench.study.plan import Comparison, Plan
from pibench.study.protocol import Protocol
from pibench.tasks.item import Item


def analyse(study: Study, scores: Scores, review: ReviewResults) -> Analysis:
    """Refuses a study that differs from its lock. Writes nothing."""
    lock, protocol = study.require_locked(), study.protocol
    plan, amendments = lock.plan, Amendments(lock, protocol)
    _require_usable(study, plan, scores)
    means: list[ArmMean] = []
    contrasts: dict[tuple[str, str], Contrast] = {}
    for columns in columns_of(plan.endpoints, scores, review):
        blind = columns.endpoint.source == "review" and review.state != "unblinded"
        figures = _EndpointFigures(columns, plan, amendments, _WAITING[review.state] if blind else None)
        means += map(figures.mean, columns.values)
        contrasts |= {(one.comparison, one.endpoint): one for one in figures.contrasts(protocol)}
    order = [
        (comparison.name, endpoint.name) for comparison in plan.comparisons for endpoint in plan.endpoints
    ]
    family = [contrasts[comparison.name, endpoint.name] for comparison, endpoint in plan.family()]
    return Analysis(
        means=tuple(means),
        contrasts=tuple(contrasts[key] for key in order if key in contrasts),
        tests=confirm(family, plan.confidence, amendments.touch_family()),
    )


def _require_usable(study: Study, plan: Plan, scores: Scores) -> None:
    """A lock may come from a stranger, so it is not taken on trust."""
    if plan != study.plan:
        raise Mismatch(
            f"The plan inside {study.lock_path} is not the one in {study.plan_path}. Restore the lock."
        )
    banks: dict[str, list[Item]] = {task: [] for task in study.protocol.tasks}
    for (task, _), item in {
        (one.attempt.task, one.attempt.item.kind): one.attempt.item for one in scores.attempts
    }.items():
        banks[task].append(item)
    if problems := plan_problems(plan, study.protocol, banks):
        raise BadInput(f"{study.plan_path} does not fit the study:", problems)


_WAITING = {
    "not_started": "Not reviewed.",
    "exported": "Not reviewed: no scores have been imported.",
    "imported": "Not reviewed in full: the review is not locked.",
    "locked": "The review is locked, but not unblinded.",
}


@frozen
class _EndpointFigures:
    """`withheld` says why an endpoint's values may not be used yet."""

    columns: Columns
    plan: Plan
    amendments: Amendments
    withheld: str | None

    def mean(self, arm: str) -> ArmMean:
        endpoint, clusters, values = self.columns.endpoint, self.columns.clusters, self.columns.values[arm]
        unknown = np.isnan(values)
        worst, best = (
            stats.mean(np.where(unknown, end, values), clusters, endpoint.weighting) for end in (0, 1)
        )
        n_scored = 0 if self.withheld else int((~unknown).sum())
        return ArmMean(
            arm=arm,
            endpoint=endpoint.name,
            n_items=len(values),
            n_scored=n_scored,
            n_clusters=int(clusters.max()) + 1,
            mean=rounding.figure(worst) if n_scored == len(values) else None,
            bounds=rounding.ends((worst, best)),
            exploratory=self.amendments.touch_mean(arm, endpoint),
        )

    def contrasts(self, protocol: Protocol) -> Iterator[Contrast]:
        endpoint = self.columns.endpoint
        for comparison in self.plan.comparisons:
            if endpoint.task in compared_tasks(comparison, protocol):
                reason = self.withheld or self._unreviewed(comparison)
                yield Contrast(
                    comparison=comparison.name,
                    role=comparison.role,
                    baseline=comparison.baseline,
                    candidate=comparison.candidate,
                    endpoint=endpoint.name,
                    result=None if reason else self._difference(comparison),
                    not_evaluated=reason,
                    exploratory=self.amendments.touch_contrast(comparison, endpoint),
                )

    def _unreviewed(self, comparison: Comparison) -> str | None:
        counts = {
            arm: np.isnan(self.columns.values[arm]).sum()
            for arm in (comparison.baseline, comparison.candidate)
        }
        gaps = " and ".join(f"{count} of {arm}" for arm, count in counts.items() if count)
        return (
            f"Deliveries without a review: {gaps}. The known pairs alone would be biased." if gaps else None
        )

    def _difference(self, comparison: Comparison) -> stats.Difference:
        plan, columns = self.plan, self.columns
        method = stats.Method(
            seed=plan.seed, draws=plan.draws, confidence=plan.confidence, weighting=columns.endpoint.weighting
        )
        baseline, candidate = columns.values[comparison.baseline], columns.values[comparison.candidate]
        return rounding.difference(stats.compare(baseline, candidate, columns.clusters, method))
