"""The rows of a scenario's data set."""

from collections import Counter
from pathlib import Path
from typing import Any

import attrs
from attrs import field, frozen

from pibench import tables
from pibench.errors import BadInput
from pibench.stages.rag.scenario import Scenario
from pibench.tables.lists import texts_in

LABELS = ("scenario", "language", "retrieval_config")
_OWN = ("sample_id", "question", "ground_truth", "answer", "contexts", *LABELS)


@frozen(kw_only=True)
class Sample:
    """`cells` is its row as it was read. With an `error` it is invalid: counted, and not judged."""

    id: str
    cells: dict[str, str]
    answer: str = ""
    contexts: tuple[str, ...] = ()
    raw_response: Any = field(default=None, hash=False)
    error: str = ""

    def __attrs_post_init__(self) -> None:
        if not self.cells.keys() >= {"question", "ground_truth"}:
            raise ValueError("its cells lack the question or the ground_truth")

    @property
    def question(self) -> str:
        return self.cells["question"].strip()

    @property
    def ground_truth(self) -> str:
        return self.cells["ground_truth"].strip()

    @property
    def document(self) -> str:
        return self.cells.get("doc_id", "").strip() or self.cells.get("doc_name", "").strip()

    @property
    def extras(self) -> dict[str, str]:
        return {name: cell for name, cell in self.cells.items() if name not in _OWN}

    def answered(self, answer: str, contexts: tuple[str, ...], raw_response: Any = None) -> "Sample":
        parts = {"empty answer": answer, "empty contexts": "".join(contexts)}
        error = next((fault for fault, text in parts.items() if not text.strip()), "")
        return attrs.evolve(
            self, answer=answer, contexts=contexts, raw_response=raw_response, error=self.error or error
        )


def _contexts(path: Path, row: tables.Row) -> tuple[str, ...]:
    try:
        return texts_in(row["contexts"])
    except BadInput as error:
        raise BadInput(f"{path}, line {row.line}, contexts: {error}") from None


def read_samples(path: Path, scenario: Scenario) -> tuple[list[Sample], int]:
    """Also returns how many rows a reviewer has rejected. Those are left out."""
    offline = scenario.mode == "offline"
    table = tables.read_table(path, ("question", "ground_truth", *("answer", "contexts") * offline))
    samples, rejected = [], 0
    for number, row in enumerate(table.rows, 1):
        if row.cells.get("review_status", "").strip().lower() == "rejected":
            rejected += 1
            continue
        blank = [f"empty {name}" for name in ("question", "ground_truth") if not row[name].strip()]
        sample = Sample(
            id=row.cells.get("sample_id", "").strip() or f"sample-{number}",
            cells=row.cells,
            error=", ".join(blank),
        )
        samples.append(sample.answered(row["answer"], _contexts(path, row)) if offline else sample)
    if repeated := [name for name, count in Counter(one.id for one in samples).items() if count > 1]:
        raise BadInput(f"{path} repeats these values of sample_id:", repeated)
    if not samples:
        raise BadInput(f"{path} has no rows to evaluate ({rejected} are rejected).")
    return samples[: scenario.runtime.max_samples], rejected
