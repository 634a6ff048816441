"""Which analyses are exploratory: those that some amendment added or changed."""

from collections.abc import Callable, Sequence

from attrs import evolve, frozen

from pibench.study.lock import Amendment, Lock
from pibench.study.plan import Comparison, Endpoint, Plan
from pibench.study.protocol import Protocol


@frozen
class Amendments:
    lock: Lock
    protocol: Protocol

    def touch_mean(self, arm: str, endpoint: Endpoint) -> bool:
        return self._touch(lambda earlier: self._same_endpoint(earlier, endpoint), [arm])

    def touch_contrast(self, comparison: Comparison, endpoint: Endpoint) -> bool:
        arms = [comparison.baseline, comparison.candidate]
        return self._touch(lambda earlier: self._same_contrast(earlier, comparison, endpoint), arms)

    def touch_family(self) -> bool:
        """Every adjusted p-value depends on all the members, so adding or dropping one changes them all."""
        family = self.lock.plan.family()
        resized = self._touch(lambda earlier: len(earlier.family()) == len(family))
        unplanned = self._touch(lambda earlier: set(earlier.confirmatory) == set(self.lock.plan.confirmatory))
        return resized or unplanned or any(self.touch_contrast(*member) for member in family)

    def _touch(self, planned_in: Callable[[Plan], bool], arms: Sequence[str] = ()) -> bool:
        return any(
            not (self._same_outputs(amendment, arms) and planned_in(amendment.plan_before))
            for amendment in self.lock.amendments
        )

    def _same_outputs(self, amendment: Amendment, arms: Sequence[str]) -> bool:
        """Adding, dropping or changing an arm does nothing to the others."""
        changed, before = set(amendment.changed) - {"analysis_plan.json"}, amendment.protocol_before
        if changed != {"protocol.json"} or before is None:
            return not changed
        same_arms = all(arm in before.arms for arm in self.protocol.arms if arm.name in arms)
        return same_arms and evolve(before, arms=self.protocol.arms) == self.protocol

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
