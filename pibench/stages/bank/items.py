"""A bank's questions as citation and evidence-card items for a study."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

import scoring
from pibench import disk
from pibench.banks import bank_bytes
from pibench.errors import BadInput
from pibench.stages.bank.chunks import Chunk, read_chunks
from pibench.stages.bank.drafts import find_quote
from pibench.stages.bank.sheet import Row, read_rows
from pibench.study.protocol import Task
from pibench.tables.lists import texts_in
from pibench.tasks.citation import CitationItem, Quote
from pibench.tasks.evidence_card import Card, EvidenceCardItem
from pibench.tasks.item import Item, Source
from pibench.tasks.workflow.quantities import quantities

_ANY_TASK = Task(bank="data/bank.jsonl", max_new_tokens=1024)


@frozen
class Exported:
    """`written` counts the items in each file. `left_out` says why an item was not made."""

    written: dict[str, int]
    left_out: list[str]


def export_items(bank: Path, chunks_path: Path, out: Path) -> Exported:
    paths = {kind: out / f"{kind}.jsonl" for kind in (CitationItem.kind, EvidenceCardItem.kind)}
    if taken := [str(path) for path in paths.values() if path.exists()]:
        raise BadInput("A bank is never written over. Name another --out, or move these away:", taken)
    chunks, items, left_out = read_chunks(chunks_path), list[Item](), []
    for number, row in enumerate(read_rows(bank), 1):
        if row.get("review_status", "").strip().lower() == "rejected":
            continue
        name = row.get("sample_id") or f"sample-{number}"
        if not (made := list(_items(name, row, chunks))):
            left_out.append(f"{name}: it has no quote that is in its chunks")
        for item in made:
            if problem := next(item.problems(_ANY_TASK), None):
                left_out.append(f"{item.id}: {problem}")
            else:
                items.append(item)
    written = {}
    for kind, path in paths.items():
        if some := [item for item in items if item.kind == kind]:
            disk.write(path, bank_bytes(some))
            written[str(path)] = len(some)
    return Exported(written, left_out)


def _items(name: str, row: Row, chunks: Mapping[str, Chunk]) -> Iterator[Item]:
    """A card needs a quantity with a unit that both the quote and the ground truth state."""
    cited = [chunks[one] for one in texts_in(row.get("source_chunk_ids", "")) if one in chunks]
    if not (found := find_quote(row.get("quote", ""), cited)):
        return
    chunk, start, end = found
    sources = [Source(f"S{place}", one.doi or one.doc_id, one.text) for place, one in enumerate(cited, 1)]
    source, quote = sources[cited.index(chunk)], chunk.text[start:end]
    place: dict[str, Any] = {"quote": quote, "start": start, "end": end}
    yield CitationItem(
        id=f"{name}-citation", source=source, question=row["question"], reference=Quote(**place)
    )
    stated = [
        one
        for one in dict.fromkeys(quantities(quote))
        if not one[-1].isdecimal() and scoring.quantity_in(row["ground_truth"], one)
    ]
    if stated:
        card = Card(source_id=source.id, quantities=tuple(stated), **place)
        yield EvidenceCardItem(
            id=f"{name}-card", sources=tuple(sources), question=row["question"], reference=card
        )
