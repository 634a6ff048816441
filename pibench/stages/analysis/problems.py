"""Whether a plan can be carried out on a study's arms and banks."""

import re
from collections.abc import Iterator, Mapping, Sequence

from pibench.study.plan import Comparison, Endpoint, Plan
from pibench.study.protocol import Protocol
from pibench.tasks.item import Item

REVIEW_SCORE = "usable"


def plan_problems(plan: Plan, protocol: Protocol, banks: Mapping[str, Sequence[Item]]) -> list[str]:
    """One line for each. The items of a task that is absent from `banks` are not checked."""
    kinds = {task: {item.kind: item for item in items} for task, items in banks.items()}
    problems = []
    for endpoint in plan.endpoints:
        found = _endpoint_problems(endpoint, protocol, kinds.get(endpoint.task))
        problems += [f"endpoint {endpoint.name!r}: {problem}" for problem in found]
    for comparison in plan.comparisons:
        found = _comparison_problems(comparison, plan, protocol)
        problems += [f"comparison {comparison.name!r}: {problem}" for problem in found]
    return problems


def compared_tasks(comparison: Comparison, protocol: Protocol) -> list[str]:
    arms = [arm for arm in protocol.arms if arm.name in (comparison.baseline, comparison.candidate)]
    tasks = (task for task in protocol.tasks if comparison.tasks is None or task in comparison.tasks)
    return [task for task in tasks if all(arm.takes(task) for arm in arms)]


def _endpoint_problems(
    endpoint: Endpoint, protocol: Protocol, kinds: Mapping[str, Item] | None
) -> Iterator[str]:
    """`kinds` holds one item of each kind in the task's bank."""
    if endpoint.task not in protocol.tasks:
        yield f"there is no task {endpoint.task!r}. Choose from {list(protocol.tasks)}."
    elif not any(arm.takes(endpoint.task) for arm in protocol.arms):
        yield f"no arm takes the task {endpoint.task!r}. Give it to an arm, or remove the endpoint."
    if endpoint.source == "review" and endpoint.score != REVIEW_SCORE:
        yield f"a review gives the score {REVIEW_SCORE!r}, not {endpoint.score!r}."
    if kinds is None:
        return
    if not kinds:
        yield f"the task {endpoint.task!r} has no items."
    elif absent := sorted(set(endpoint.kinds or ()) - kinds.keys()):
        yield f"the task {endpoint.task!r} has no items of the kinds {absent}. Choose from {sorted(kinds)}."
    for kind, item in kinds.items():
        if endpoint.covers(kind) and (problem := _score_problem(endpoint, item)):
            yield problem


def _score_problem(endpoint: Endpoint, item: Item) -> str | None:
    leave_out = "or list the other kinds in 'kinds'."
    if endpoint.source == "review":
        return (
            None
            if item.reviewed
            else f"{item.kind!r} items are not reviewed. Use a program score, {leave_out}"
        )
    if item.reviewed and re.search("correct|accura", f"{endpoint.name} {endpoint.score}", re.IGNORECASE):
        return (
            f"the program sees only whether a {item.kind!r} answer was delivered, which does not make it "
            f"correct. Name the endpoint for delivery, or set 'source' to 'review', {leave_out}"
        )
    if endpoint.score not in item.score_names:
        choices = list(item.score_names)
        return f"{item.kind!r} items have no score {endpoint.score!r}. Choose from {choices}, {leave_out}"
    return None


def _comparison_problems(comparison: Comparison, plan: Plan, protocol: Protocol) -> Iterator[str]:
    arms = [arm.name for arm in protocol.arms]
    for name in (comparison.baseline, comparison.candidate):
        if name not in arms:
            yield f"there is no arm {name!r}. Choose from {arms}."
    compared = compared_tasks(comparison, protocol)
    for task in comparison.tasks or ():
        if task not in protocol.tasks:
            yield f"there is no task {task!r}. Choose from {list(protocol.tasks)}."
        elif task not in compared:
            yield f"its arms do not both take the task {task!r}. Remove that from its 'tasks'."
    if not any(endpoint.task in compared for endpoint in plan.endpoints):
        yield f"no endpoint is on the tasks that it compares, {compared}. Add one, or remove the comparison."
    for member, endpoint in plan.family():
        if member is comparison and endpoint.task in protocol.tasks and endpoint.task not in compared:
            yield (
                f"it is primary, but does not cover the task {endpoint.task!r} of the confirmatory endpoint "
                f"{endpoint.name!r}. Give both arms that task, or set its role to 'stage'."
            )
