"""A model's CSV: a row for each question, tool and pair of languages, and a column for each trial."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from pibench import progress, tables
from pibench.stages.diagrams.ledger import row_of
from pibench.tasks.diagram import TRIALS, DiagramItem

_TRIAL_COLUMNS = tuple(f"trial{trial}" for trial in TRIALS)
COLUMNS = (
    "model",
    "category",
    "image",
    "tool",
    "question_id",
    "tags",
    *_TRIAL_COLUMNS,
    "lang",
    "image_lang",
    "remarks",
)
_KEY = ("image", "tool", "question_id", "lang", "image_lang")


class Sheet:
    """Rows, cells and columns that someone else wrote are kept."""

    def __init__(self, path: Path) -> None:
        self.path, self._columns = path, dict.fromkeys(COLUMNS)
        self._rows: list[dict[str, str]] = []
        if path.exists():
            self._rows = tables.read_table(path, ("image", "tool", "question_id")).to_rewrite(COLUMNS)
            self._columns |= dict.fromkeys(self._rows[0] if self._rows else ())
        self._by_key = {self._key(row): row for row in self._rows}

    @staticmethod
    def _key(row: Mapping[str, str]) -> tuple[str, ...]:
        return tuple(row.get(column, "") for column in _KEY)

    def keep_a_copy(self) -> None:
        """Of a file that pibench did not write, whose cells it may replace."""
        copy = self.path.with_suffix(".before.csv")
        if self._rows and not copy.exists():
            shutil.copyfile(self.path, copy)
            progress.notice(
                f"{self.path} has results whose raw outputs are not here. A copy is kept as {copy}."
            )

    def _row(self, item: DiagramItem) -> dict[str, str]:
        if (key := row_of(item)) not in self._by_key:
            self._by_key[key] = dict(zip(_KEY, key, strict=True))
            self._rows.append(self._by_key[key])
        return self._by_key[key]

    def enter(self, model: str, item: DiagramItem, correct: bool | None) -> None:
        self._row(item).update(
            {"model": model, "category": item.category, "tags": ";".join(item.tags)},
            **{_TRIAL_COLUMNS[item.trial]: "" if correct is None else str(int(correct))},
        )

    def remark(self, items: Iterable[DiagramItem], remarks: str) -> None:
        for item in items:
            self._row(item)["remarks"] = remarks

    def write(self) -> None:
        rows = (
            [row.get(column) or None for column in self._columns] for row in sorted(self._rows, key=self._key)
        )
        tables.write_table(self.path, list(self._columns), rows)
