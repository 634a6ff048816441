"""What the tests and the calibrated interval establish together."""

from pibench.stats.results import Difference


def not_established(result: Difference, p: float | None, cluster_p: float, level: float) -> str | None:
    """Why the result's verdict is not established, or None if it is. `p` is McNemar's."""
    if cluster_p > level:
        if p is not None and p <= level:
            return "Not established: McNemar rejects, but items share clusters and the cluster test does not."
        return "No difference is established."
    if p is not None and (p > level or (result.wins - result.losses) * result.difference <= 0):
        return "Not established: the cluster test rejects, but McNemar does not agree."
    if result.verdict == "inconclusive":
        return "Not established: the tests reject, but the calibrated interval does not exclude zero."
    return None
