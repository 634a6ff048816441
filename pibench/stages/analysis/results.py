"""The figures of a study, in the order of its plan and protocol. Every float is already rounded."""

from typing import Literal

from attrs import frozen

from pibench.stats import Difference, Interval
from pibench.study.plan import Role


@frozen(kw_only=True)
class ArmMean:
    """One arm on one endpoint. `mean` is None until all its items are scored, and will lie in `bounds`."""

    arm: str
    endpoint: str
    n_items: int
    n_scored: int
    n_clusters: int
    mean: float | None
    bounds: Interval
    exploratory: bool


@frozen(kw_only=True)
class Contrast:
    """One planned comparison on one endpoint. It has either a `result` or a reason in `not_evaluated`."""

    comparison: str
    role: Role
    baseline: str
    candidate: str
    endpoint: str
    result: Difference | None
    not_evaluated: str | None
    exploratory: bool


@frozen(kw_only=True)
class ConfirmatoryTest:
    """One member of the Holm family. `p` is exact McNemar, and `cluster_p` the cluster sign-flip test.

    `p` is None for scores other than 0 and 1.
    `established` names the direction only if the adjusted p-values and the calibrated interval agree.
    `conclusion` is the same finding as a sentence.
    """

    comparison: str
    endpoint: str
    p: float | None
    p_holm: float | None
    cluster_p: float | None
    cluster_p_holm: float | None
    established: Literal["better", "worse"] | None
    conclusion: str
    not_evaluated: str | None
    exploratory: bool


@frozen(kw_only=True)
class Analysis:
    format: int = 1
    means: tuple[ArmMean, ...]
    contrasts: tuple[Contrast, ...]
    tests: tuple[ConfirmatoryTest, ...]
