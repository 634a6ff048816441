"""What reviewers receive: one page and one workbook, with the same deliveries in the same order."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from attrs import frozen

from pibench import digests, pages, storage, tables
from pibench.stages.review.masking import MASK
from pibench.stages.review.rubric import DIMENSIONS, NAMES, POINTS
from pibench.tasks.item import Source, Span

_READING = ("task", "sources", "delivery", "cited", "reference")
_IDENTITY = ("reviewer", "reviewer_kind", "background")
# Spreadsheets show only so much of a cell, as a row's height is limited.
_CELL_CHARACTERS = 1_500

_GUIDANCE = (
    "Score each delivery by itself, on all five dimensions. Do not try to work out which model wrote it.",
    f"{MASK} stands for a model's name or a marker token. It is no fault of the delivery.",
    "The reference is one acceptable answer. A different one can earn full points.",
    "If you cannot judge a delivery, leave it unscored and say why in its notes.",
)


@frozen(kw_only=True)
class Case:
    """What all the deliveries for one item share."""

    question: str
    reference: str
    sources: tuple[Source, ...]
    free_text: bool


@frozen(kw_only=True)
class Entry:
    id: str
    case: Case
    answer: str
    cited: tuple[Span, ...]


def packet_digest(entries: Sequence[Entry]) -> str:
    return digests.of_value(storage.plain([DIMENSIONS, *entries]))


def packet_files(packet_id: str, entries: Sequence[Entry]) -> dict[str, bytes]:
    return {"review.html": _page(packet_id, entries), "review.xlsx": _workbook(entries)}


def _page(packet_id: str, entries: Sequence[Entry]) -> bytes:
    cases = {case: at for at, case in enumerate(dict.fromkeys(entry.case for entry in entries))}
    brief = [
        {"id": one.id, "case": cases[one.case], "answer": one.answer, "cited": one.cited} for one in entries
    ]
    packet = {"id": packet_id, "mask": MASK, "dimensions": NAMES, "cases": list(cases), "entries": brief}
    data = {"packet": storage.plain(packet)}
    return pages.render(
        Path(__file__).parent / "page", "Blinded review", data, dimensions=DIMENSIONS, guidance=_GUIDANCE
    )


def _workbook(entries: Sequence[Entry]) -> bytes:
    columns = ("id", *_READING, *NAMES, "notes", *_IDENTITY)
    layout = tables.Layout(
        widths={
            "id": 13,
            "task": 36,
            "sources": 70,
            "delivery": 60,
            "cited": 36,
            "reference": 50,
            "notes": 36,
        },
        choices=dict.fromkeys(NAMES, tuple(map(str, POINTS))) | {"reviewer_kind": ("person", "model")},
        notes=tuple(_instructions()),
    )
    return tables.table_bytes(".xlsx", columns, (row for entry in entries for row in _rows(entry)), layout)


def _rows(entry: Entry) -> Iterator[list[str]]:
    """Long text runs on into further rows with the same id."""
    case, texts = entry.case, {source.id: source.text for source in entry.case.sources}
    sources = "\n\n".join(f"[{source.id}] {source.doi}\n{source.text}" for source in case.sources)
    cited = "\n\n".join(
        f"[{one.source_id}] {texts[one.source_id][one.start : one.end]}" for one in entry.cited
    )
    columns = (
        [text[at : at + _CELL_CHARACTERS] for at in range(0, len(text), _CELL_CHARACTERS)]
        for text in (case.question, sources, entry.answer, cited, case.reference)
    )
    for pieces in zip_longest(*columns, fillvalue=""):
        yield [entry.id, *pieces]


def _instructions() -> Iterator[str]:
    yield from _GUIDANCE
    yield "Long text runs on into further rows with the same id. Put the scores in one of them."
    yield "In any one row, fill in reviewer (your name), reviewer_kind (person or model) and background."
    for dimension in DIMENSIONS:
        anchors = (f"{points}: {anchor}" for points, anchor in zip(POINTS, dimension.anchors, strict=True))
        yield "\n".join(
            [f"{dimension.title} ({dimension.name})", *anchors, f"Free text: {dimension.free_text}"]
        )
