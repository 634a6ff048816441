"""What a comparison found, and the same in plain words."""

from collections.abc import Iterator

from attrs import frozen

from pibench.stages.compare.pairing import Unpaired
from pibench.stats import Difference, Interval, Method, Verdict
from pibench.wording import Style, counted, one_line, percent, shown, some


@frozen(kw_only=True)
class Compared(Difference):
    """Rounded as in a report. With `lower_is_better`, a win is an item where the candidate is lower.

    `established` is the verdict where the tests and the calibrated interval agree on it, and else None.
    `bounds` holds the difference over all items, whatever the values of those in `unpaired`.
    """

    format: int = 1
    baseline: str
    candidate: str
    measure: dict[str, list[str]]
    method: Method
    lower_is_better: bool
    established: Verdict | None
    conclusion: str
    unpaired: list[Unpaired]
    bounds: Interval | None
    notes: list[str]

    def describe(self) -> str:
        lines = [*self._figures(), *self._left_out(), *(f"Note: {note}" for note in self.notes)]
        return "\n".join(map(one_line, [*lines, self.conclusion]))

    def _shown(self, value: object, style: Style) -> str:
        return shown(value, style, self.extra_decimals)

    def _figures(self) -> Iterator[str]:
        measure = [f"{facet} {', '.join(some(names))}" for facet, names in self.measure.items()]
        direction = f"{'lower' if self.lower_is_better else 'higher'} is better"
        alone = self.n_clusters == self.n_items
        clusters = ", taken to be independent" if alone else f" in {counted(self.n_clusters, 'cluster')}"
        yield f"{counted(self.n_items, 'paired item')}{clusters} ({'; '.join([*measure, direction])})"
        level = percent(self.method.confidence)
        mcnemar = "" if self.mcnemar_p is None else f"; exact McNemar {shown(self.mcnemar_p, 'p')}"
        rows = {
            "Baseline": f"{self._shown(self.baseline_mean, 'number')}  {self.baseline}",
            "Candidate": f"{self._shown(self.candidate_mean, 'number')}  {self.candidate}",
            "Difference": self._shown(self.difference, "signed"),
            "Wins, losses, ties": f"{self.wins:,}, {self.losses:,}, {self.ties:,}",
            f"{level} interval": self.no_interval or self._shown(self.interval, "interval"),
            "Bootstrap interval": self._bootstrap(),
            "p": f"cluster sign-flip {shown(self.cluster_p, 'p')}{mcnemar}",
        }
        if self.detectable is not None:
            rows["Detectable"] = f"{self._shown(self.detectable, 'number')} (found four times in five)"
        yield from (f"  {name:<20}{text}" for name, text in rows.items())

    def _bootstrap(self) -> str:
        low, high = self.bootstrap_interval
        doubt = low == high or self.interval is None
        return self._shown(self.bootstrap_interval, "interval") + " (too narrow to rely on)" * doubt

    def _left_out(self) -> Iterator[str]:
        if not self.unpaired:
            return
        yield f"Left out: {len(self.unpaired):,} of {counted(self.n_items + len(self.unpaired), 'item')}"
        yield from (f"  {line}" for line in some([f"{one.item!r}: {one.reason}" for one in self.unpaired]))
        if self.bounds:
            yield f"With them, the difference would lie in {self._shown(self.bounds, 'interval')}."
