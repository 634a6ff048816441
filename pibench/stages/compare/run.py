"""From files to a comparison."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from pibench import disk, stats
from pibench.collector import collecting_rarely
from pibench.errors import BadInput
from pibench.stages.compare.choice import choose
from pibench.stages.compare.compared import Compared
from pibench.stages.compare.files import read_logs
from pibench.stages.compare.pairing import Pairing, pair
from pibench.stats import rounding
from pibench.wording import counted

_REVERSED: dict[stats.Verdict, stats.Verdict] = {"better": "worse", "worse": "better"}
_NARROW_RANGE = 0.25
_DEFAULT_METHOD = stats.Method(seed=0)


@collecting_rarely()
def compare(
    *files: str | Path,
    baseline: str,
    candidate: str,
    tasks: str | Sequence[str] = (),
    filter: str | None = None,
    metric: str | None = None,
    epoch: int | str | None = None,
    cluster: str | None = None,
    drop_unpaired: bool = False,
    lower_is_better: bool = False,
    method: stats.Method = _DEFAULT_METHOD,
    plot: str | Path | None = None,
) -> Compared:
    """Compare two arms of long tables, lm-eval sample files, Inspect logs, or folders of logs.

    The arguments are the options of `pibench compare`. Raises BadInput where that exits with status 2.
    """
    if baseline == candidate:
        raise BadInput(f"{baseline!r} is both arms. For two runs of one model, give their paths as the arms.")
    if plot is not None and Path(plot).suffix.lower() != ".svg":
        raise BadInput(f"The plot is an SVG file. Give --plot a name that ends in .svg, in place of {plot}.")
    arms = (baseline, candidate)
    logs = [log for log in read_logs([*map(Path, files)], arms, cluster) if log.results]
    single = {"filter": filter, "metric": metric, "epoch": epoch}
    asked: dict[str, Sequence[str]] = {key: [] if one is None else [str(one)] for key, one in single.items()}
    asked["task"] = [tasks] if isinstance(tasks, str) else tasks
    chosen = choose([result for log in logs for result in log.results], arms, asked)
    pairing = pair(chosen, arms, cluster)
    _refuse_unpaired(pairing, drop_unpaired)

    notes = [note for log in logs if log.results[0].arm in arms for note in log.notes]
    compared = _compared(pairing, arms, chosen.measure, method, lower_is_better, notes)
    if plot is not None:
        disk.write(Path(plot), _forest(compared))
    return compared


def _compared(
    pairing: Pairing,
    arms: tuple[str, str],
    measure: dict[str, list[str]],
    method: stats.Method,
    lower_is_better: bool,
    notes: list[str],
) -> Compared:
    (baseline, candidate), result = arms, _difference(pairing, method)
    doubt = stats.not_established(
        result, result.mcnemar_p, result.cluster_p, rounding.figure(1 - method.confidence)
    )
    if lower_is_better:
        verdict = _REVERSED.get(result.verdict, result.verdict)
        result = attrs.evolve(result, wins=result.losses, losses=result.wins, verdict=verdict)
    scope = " on the paired items" * bool(pairing.unpaired)
    return Compared(
        **attrs.asdict(result, recurse=False),
        baseline=baseline,
        candidate=candidate,
        measure=measure,
        method=method,
        lower_is_better=lower_is_better,
        established=None if doubt else result.verdict,
        conclusion=doubt or f"Established{scope}: {candidate} is {result.verdict} than {baseline}.",
        unpaired=pairing.unpaired,
        bounds=_bounds(pairing) if method.weighting == "item" and not method.unbounded else None,
        notes=notes + pairing.notes + _scale_note(pairing, method),
    )


def _refuse_unpaired(pairing: Pairing, drop_unpaired: bool) -> None:
    if not pairing.unpaired or (drop_unpaired and pairing.pairs):
        return
    lines = [f"{one.item!r}: {one.reason}" for one in pairing.unpaired]
    if not pairing.pairs:
        raise BadInput("No item has the same question and a number in both arms:", lines)
    raise BadInput(
        f"{counted(len(pairing.unpaired), 'item')} cannot be paired. Complete the files, or compare the "
        f"other {len(pairing.pairs):,} with --drop-unpaired.",
        lines,
    )


def _difference(pairing: Pairing, method: stats.Method) -> stats.Difference:
    pairs = pairing.pairs
    clusters = None if pairs[0].cluster is None else [one.cluster for one in pairs]
    try:
        result = stats.compare(
            [one.baseline for one in pairs], [one.candidate for one in pairs], clusters, method
        )
    except ValueError as error:
        raise BadInput(f"The values cannot be compared: {error}.") from None
    return rounding.difference(result)


def _scale_note(pairing: Pairing, method: stats.Method) -> list[str]:
    values = [value for one in pairing.pairs for value in (one.baseline, one.candidate)]
    narrow = 0 <= min(values) < max(values) <= min(1, min(values) + _NARROW_RANGE)
    note = "The values were taken for scores from 0 to 1. If they have no such range, give --unbounded."
    return [note] * (narrow and not method.unbounded)


def _bounds(pairing: Pairing) -> stats.Interval | None:
    """Only values from 0 to 1 give any."""
    rows: list[tuple[float | None, float | None]] = [(one.baseline, one.candidate) for one in pairing.pairs]
    rows += [(one.baseline, one.candidate) for one in pairing.unpaired]
    if not pairing.unpaired or any(not 0 <= value <= 1 for row in rows for value in row if value is not None):
        return None
    known = sum((after or 0) - (before or 0) for before, after in rows)
    low = known - sum(before is None for before, _ in rows)
    high = known + sum(after is None for _, after in rows)
    return rounding.ends((low / len(rows), high / len(rows)))


def _forest(compared: Compared) -> bytes:
    from pibench.stages.analysis import Contrast
    from pibench.stages.report.forest import draw

    [metric] = compared.measure.get("metric", ["value"])
    contrast = Contrast(
        comparison=f"{compared.candidate} − {compared.baseline}",
        role="primary",
        baseline=compared.baseline,
        candidate=compared.candidate,
        endpoint=metric + ", lower is better" * compared.lower_is_better,
        result=compared,
        not_evaluated=None,
        exploratory=False,
    )
    return draw([contrast], compared.method.confidence)
