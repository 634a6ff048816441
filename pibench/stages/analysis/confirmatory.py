"""The Holm family, and what it establishes."""

from collections.abc import Sequence
from typing import Literal, cast

from pibench import stats
from pibench.stages.analysis.results import ConfirmatoryTest, Contrast
from pibench.stats import rounding

Direction = Literal["better", "worse"]


def confirm(family: Sequence[Contrast], confidence: float, exploratory: bool) -> tuple[ConfirmatoryTest, ...]:
    """Adjusts the p-values as they are reported, so that a reader can repeat the sums."""
    by_item = [member.result.mcnemar_p if member.result else None for member in family]
    by_cluster = [member.result.cluster_p if member.result else None for member in family]
    level, tests = rounding.figure(1 - confidence), []
    for member, p, p_holm, cluster_p, cluster_p_holm in zip(
        family, by_item, _adjusted(by_item), by_cluster, _adjusted(by_cluster), strict=True
    ):
        established, conclusion = _conclude(member, p_holm, cluster_p_holm, level, exploratory)
        tests.append(
            ConfirmatoryTest(
                comparison=member.comparison,
                endpoint=member.endpoint,
                p=p,
                p_holm=p_holm,
                cluster_p=cluster_p,
                cluster_p_holm=cluster_p_holm,
                established=established,
                conclusion=conclusion,
                not_evaluated=member.not_evaluated,
                exploratory=exploratory,
            )
        )
    return tuple(tests)


def _adjusted(family: Sequence[float | None]) -> list[float | None]:
    return [None if p is None else rounding.p_value(p) for p in stats.holm(family)]


def _conclude(
    member: Contrast, p_holm: float | None, cluster_p_holm: float | None, level: float, exploratory: bool
) -> tuple[Direction | None, str]:
    result = member.result
    if result is None or cluster_p_holm is None:
        return None, "Not evaluated. It still counts in the size of the family."
    if why := stats.not_established(result, p_holm, cluster_p_holm, level):
        return None, why
    finding = f"{member.candidate} is {result.verdict} than {member.baseline}"
    if exploratory:
        return None, f"Exploratory, so not established: {finding} under the amended study."
    return cast(Direction, result.verdict), f"Established: {finding}."
