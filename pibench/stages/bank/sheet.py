"""The bank as a table that people edit, and how a new draft joins their work."""

import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pibench import digests, tables

Row = dict[str, str]

COLUMNS = (
    *("sample_id", "question", "ground_truth", "scenario", "language", "doc_id", "doc_name", "section_path"),
    *("page_start", "page_end", "source_chunk_ids", "question_type", "difficulty"),
    *("review_status", "review_notes"),
    *("quote", "labelled_by", "chunks_sha256", "draft_sha256"),
)


def _digest(row: Row) -> str:
    """Of what a person could edit. A draft may get another id when it joins the bank."""
    cells = {
        name: " ".join(cell.split())
        for name, cell in row.items()
        if name not in ("sample_id", "draft_sha256")
    }
    return f"sha256:{digests.of_value({name: cell for name, cell in cells.items() if cell})[:16]}"


def stamped(row: Row) -> Row:
    return row | {"draft_sha256": _digest(row)}


def question_key(row: Row) -> str:
    return re.sub(r"[\s?？。.,，]+", "", row.get("question", "").casefold())


def read_rows(path: Path) -> list[Row]:
    return tables.read_table(path, ("question", "ground_truth")).to_rewrite(COLUMNS) if path.exists() else []


def rows_bytes(rows: Sequence[Row], suffix: str = ".csv", first: Sequence[str] = ()) -> bytes:
    columns = list(dict.fromkeys([*first, *COLUMNS, *(name for row in rows for name in row)]))
    return tables.table_bytes(suffix, columns, ([row.get(name) or None for name in columns] for row in rows))


def merged(
    bank: Sequence[Row], last_drafts: Iterable[Row], drafts: Sequence[Row]
) -> tuple[list[Row], list[Row]]:
    """The new bank, and the rows in it that a person has edited or added.

    Those stay as they are. A draft stays out if it is, or was, one of them, or if it was deleted.
    """
    edited = [row for row in bank if row.get("draft_sha256") != _digest(row)]
    untouched = {question_key(row) for row in bank if row.get("draft_sha256") == _digest(row)}
    settled = {question_key(row) for row in [*edited, *(last_drafts if bank else ())]} - untouched
    stamps = {row.get("draft_sha256") for row in edited}
    fresh = [row for row in drafts if question_key(row) not in settled and row["draft_sha256"] not in stamps]
    mine = {row.get("sample_id") for row in edited}
    taken = mine | {row["sample_id"] for row in fresh}

    def with_free_id(row: Row) -> Row:
        if row["sample_id"] not in mine:
            return row
        taken.add(
            free := next(name for n in itertools.count(1) if (name := f"{row['doc_id']}-q{n}") not in taken)
        )
        return row | {"sample_id": free}

    def place(row: Row) -> list[tuple[int, str]]:
        return [(len(part) * part.isdigit(), part) for part in re.split(r"(\d+)", row.get("sample_id", ""))]

    return sorted([*edited, *map(with_free_id, fresh)], key=place), edited
