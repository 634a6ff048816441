"""Which analyses are exploratory: those that some amendment added or changed."""

from collections.abc import Callable

from attrs import frozen

from pibench.study.lock import Lock
from pibench.study.plan import Comparison, Endpoint, Plan


@frozen
class Amendments:
    lock: Lock

    def touch_mean(self, endpoint: Endpoint) -> bool:
        return self._touch(lambda earlier: self._same_endpoint(earlier, endpoint))

    def touch_contrast(self, comparison: Comparison, endpoint: Endpoint) -> bool:
        return self._touch(lambda earlier: self._same_contrast(earlier, comparison, endpoint))

    def touch_family(self) -> bool:
        """Every adjusted p-value depends on all the members, so adding or dropping one changes them all."""
        family = self.lock.plan.family()
        resized = self._touch(lambda earlier: len(earlier.family()) == len(family))
        unplanned = self._touch(lambda earlier: set(earlier.confirmatory) == set(self.lock.plan.confirmatory))
        return resized or unplanned or any(self.touch_contrast(*member) for member in family)

    def _touch(self, planned_in: Callable[[Plan], bool]) -> bool:
        return any(
            set(amendment.changed) - {"analysis_plan.json"} or not planned_in(amendment.plan_before)
            for amendment in self.lock.amendments
        )

    def _same_endpoint(self, earlier: Plan, endpoint: Endpoint) -> bool:
        same_rule = endpoint.source == "program" or earlier.review == self.lock.plan.review
        return same_rule and endpoint in earlier.endpoints

    def _same_contrast(self, earlier: Plan, comparison: Comparison, endpoint: Endpoint) -> bool:
        plan = self.lock.plan
        same_method = (earlier.seed, earlier.draws, earlier.confidence) == (
            plan.seed,
            plan.draws,
            plan.confidence,
        )
        compared = any(
            _identity(old) == _identity(comparison) and (old.tasks is None or endpoint.task in old.tasks)
            for old in earlier.comparisons
        )
        return same_method and compared and self._same_endpoint(earlier, endpoint)


def _identity(comparison: Comparison) -> tuple[str, ...]:
    return comparison.name, comparison.baseline, comparison.candidate, comparison.role
