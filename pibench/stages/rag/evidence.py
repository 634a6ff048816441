"""What a run is made from, and the scores that follow from that alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from attrs import frozen

from pibench import digests, storage
from pibench.errors import Incomplete
from pibench.records import Record, Setup
from pibench.stages.rag.metrics import METRICS, Finding, Findings
from pibench.stages.rag.samples import Sample
from pibench.stages.rag.vectors import Vector
from pibench.stages.score import SCORE_DECIMALS
from pibench.tasks.attempt import Exchange, Unanswered

FOLDER = "evidence"
FACTS = f"{FOLDER}/rag.json"


@frozen(kw_only=True)
class Facts:
    """`rejected` rows were left out before anything ran."""

    format: int = 1
    run_id: str
    scenario_name: str
    mode: Literal["online", "offline"]
    judge_model: str
    embedding_model: str
    started_at: str
    finished_at: str
    dataset: str
    metrics: tuple[str, ...]
    rejected: int
    judge: Setup | None

    def __attrs_post_init__(self) -> None:
        if unknown := set(self.metrics) - METRICS.keys():
            raise ValueError(f"no such metric: {sorted(unknown)}")


@frozen
class Cell:
    """One metric of one sample. It has a `value`, or else says why not in `failure`."""

    value: float | None
    findings: Findings = ()
    failure: str = ""


@frozen(kw_only=True)
class Mean:
    """`bounds` holds the mean over all rows, whatever the failed ones would have scored."""

    metric: str
    mean: float | None
    scored: int
    failed: int
    total: int
    bounds: tuple[float, float]


class Judging:
    """Every conversation that the metrics have with the judge about the valid samples."""

    def __init__(self, samples: Sequence[Sample], metrics: Sequence[str], judge: Setup | None) -> None:
        def exchanges_for(sample: Sample, name: str) -> list[Exchange[list[Finding]]]:
            talks = METRICS[name].talks
            return [Exchange(judge, talk) for talk in talks(sample)] if talks and judge else []

        valid = (sample for sample in samples if not sample.error)
        self._cells = {(one.id, name): (one, exchanges_for(one, name)) for one in valid for name in metrics}
        self.exchanges = [one for _, exchanges in self._cells.values() for one in exchanges]

    def texts_to_embed(self) -> Iterator[str]:
        for (_, name), (sample, exchanges) in self._cells.items():
            if (pairs := METRICS[name].pairs) and not any(one.failure for one in exchanges):
                yield from (text for pair in pairs(sample, _findings(exchanges)) for text in pair)

    def cells(self, vectors: Sequence[Vector]) -> dict[tuple[str, str], Cell]:
        by_digest = {one.text: one for one in vectors}
        if any(one.request for one in self.exchanges) or any(
            digests.of_value(text) not in by_digest for text in self.texts_to_embed()
        ):
            raise Incomplete("A judge call or an embedding is not in the evidence.")
        by_text, cells = _ByText(by_digest), {}
        for key, (sample, exchanges) in self._cells.items():
            try:
                if failure := next((one.failure for one in exchanges if one.failure), None):
                    raise Unanswered(failure)
                value, findings = METRICS[key[1]].score(sample, _findings(exchanges), by_text)
                cells[key] = Cell(_rounded(value), findings)
            except Unanswered as error:
                cells[key] = Cell(None, failure=str(error))
        return cells


class _ByText(dict[str, list[float]]):
    """Decodes a vector each time it is wanted, so that they are not all held as Python floats."""

    def __init__(self, by_digest: Mapping[str, Vector]) -> None:
        self._by_digest = by_digest

    def __missing__(self, text: str) -> list[float]:
        return self._by_digest[digests.of_value(text)].floats()


def _findings(exchanges: Sequence[Exchange[list[Finding]]]) -> Findings:
    return [one.result or [] for one in exchanges]


def _rounded(value: float) -> float:
    return round(value, SCORE_DECIMALS) + 0.0


@frozen
class Evidence:
    facts: Facts
    samples: Sequence[Sample]
    records: Sequence[Record]
    vectors: Sequence[Vector]

    @classmethod
    def read(cls, root: Path) -> "Evidence":
        return cls(
            storage.read_json(root / FACTS, Facts),
            storage.read_lines(root / FOLDER / "samples.jsonl", Sample),
            storage.read_lines(root / FOLDER / "judge.jsonl", Record),
            storage.read_lines(root / FOLDER / "embeddings.jsonl", Vector),
        )

    def files(self) -> dict[str, bytes]:
        lines = {"samples": self.samples, "judge": self.records, "embeddings": self.vectors}
        return {FACTS: storage.json_bytes(self.facts)} | {
            f"{FOLDER}/{name}.jsonl": storage.lines_bytes(some) for name, some in lines.items()
        }

    def scores(self) -> "Scores":
        judging = Judging(self.samples, self.facts.metrics, self.facts.judge)
        records = {one.request: one for one in self.records}
        judged = any(METRICS[name].judged for name in self.facts.metrics)
        if not self.samples or (judged and self.facts.judge is None):
            raise Incomplete("The evidence has no rows, or names no judge.")
        if len({len(one.values) for one in self.vectors}) > 1:
            raise Incomplete("The embeddings differ in length. If their model has changed, remove journal/.")
        for exchange in judging.exchanges:
            exchange.catch_up(records)
        return Scores(self.facts, self.samples, judging.cells(self.vectors))


@frozen
class Scores:
    facts: Facts
    samples: Sequence[Sample]
    _cells: Mapping[tuple[str, str], Cell]

    def cell(self, sample: Sample, metric: str) -> Cell:
        return Cell(None, failure=sample.error) if sample.error else self._cells[sample.id, metric]

    def means(self) -> list[Mean]:
        """An invalid row counts as failed, so an application cannot gain by not answering."""
        means, total = [], len(self.samples)
        for name in self.facts.metrics:
            values = [value for one in self.samples if (value := self.cell(one, name).value) is not None]
            failed, known = total - len(values), math.fsum(values)
            low, high = (_rounded((known + failed * worst) / total) for worst in (METRICS[name].lowest, 1))
            mean = _rounded(known / len(values)) if values else None
            means.append(
                Mean(
                    metric=name, mean=mean, scored=len(values), failed=failed, total=total, bounds=(low, high)
                )
            )
        return means

    @property
    def digest(self) -> str:
        return digests.of_value(
            [[one.id, *(self.cell(one, name).value for name in self.facts.metrics)] for one in self.samples]
        )
