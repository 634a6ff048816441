"""A parsed document as sections, blocks and overlapping chunks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

from attrs import frozen

from pibench import digests, storage
from pibench.errors import BadInput
from pibench.pdf import Block, Parsed

CHUNK_CHARACTERS, OVERLAP_CHARACTERS = 1200, 150
SECTION_SEPARATOR = " > "
# Where a chunk may end or start, best first: at a line, a sentence, a clause, a word.
_BOUNDARIES = [
    re.compile(pattern)
    for pattern in (r"\n+|(?<=[.!?]) (?=[A-Z])|(?<=[。！？])", r"(?<=[;,]) |(?<=[，、；])", " ")
]


@frozen(kw_only=True)
class Chunk:
    chunk_id: str
    doc_id: str
    doc_name: str
    text: str
    page_start: int | None = None
    page_end: int | None = None
    section_path: Any = ""
    section_title: str = ""
    source_layout_ids: tuple[Any, ...] = ()
    doi: str | None = None


@frozen
class Document:
    """`record` and `blocks` are its lines of documents.jsonl and semantic_blocks.jsonl."""

    record: dict[str, Any]
    blocks: list[dict[str, Any]]
    chunks: list[Chunk]


def document_of(doc_id: str, doc_name: str, parsed: Parsed, metadata: dict[str, Any]) -> Document:
    names: dict[str, Any] = {"doc_id": doc_id, "doc_name": doc_name}
    blocks: list[dict[str, Any]] = []
    chunks, nodes = list[Chunk](), []
    for trail, heading, parts in _sections(parsed.blocks):
        path = SECTION_SEPARATOR.join(one.text for one in trail)
        section = {"section_path": path, "section_title": trail[-1].text if trail else ""}
        if heading:
            node = {"node_id": heading.id, "level": heading.level, "title": heading.text}
            nodes.append(node | _pages([heading, *parts]) | {"section_path": path})
        for group in _groups(parts):
            block_id, whole = f"{doc_id}-block-{len(blocks) + 1}", "\n\n".join(part.text for part in group)
            blocks.append({"block_id": block_id, **names, "text": whole, **_place(group, section)})
            chunks += (
                Chunk(
                    chunk_id=f"{block_id}-chunk-{n}",
                    text=text,
                    doi=parsed.doi,
                    **names,
                    **_place(some, section),
                )
                for n, (text, some) in enumerate(_cut(whole, group), 1)
            )
    record = {
        **names,
        "raw_text": "\n\n".join(block.text for block in parsed.blocks),
        "structure_nodes": nodes,
        "metadata": metadata | _facts(parsed),
        "semantic_block_count": len(blocks),
        "source_chunk_count": len(chunks),
    }
    return Document(record, blocks, chunks)


def _facts(parsed: Parsed) -> dict[str, Any]:
    return {
        "doi": parsed.doi,
        "pages": parsed.pages,
        "skipped_pages": list(parsed.skipped),
        "ocr_pages": parsed.ocr_pages,
        "flawed_pages": parsed.flawed_pages,
    }


def _place(parts: Sequence[Block], section: dict[str, str]) -> dict[str, Any]:
    return {**_pages(parts), **section, "source_layout_ids": tuple(part.id for part in parts)}


def _pages(parts: Sequence[Block]) -> dict[str, int]:
    return {
        "page_start": min(part.page_start for part in parts),
        "page_end": max(part.page_end for part in parts),
    }


def _sections(blocks: Sequence[Block]) -> Iterator[tuple[list[Block], Block | None, list[Block]]]:
    """Each section's headings from the top, its own heading, and what stands directly in it."""
    trail: list[Block] = []
    heading, parts = None, []
    for block in blocks:
        if block.kind != "heading":
            parts.append(block)
            continue
        yield trail, heading, parts
        trail, heading, parts = [*(one for one in trail if one.level < block.level), block], block, []
    yield trail, heading, parts


def _groups(parts: Sequence[Block]) -> list[list[Block]]:
    """Runs of paragraphs, and each table with its caption."""
    groups: list[list[Block]] = []
    for kind, run in groupby(parts, lambda part: part.kind):
        captioned = kind == "table" and groups and re.match(r"(?i)table|表", groups[-1][-1].text)
        caption = [groups[-1].pop()] if captioned else []
        groups.append([*caption, *run])
    return [group for group in groups if group]


def _cut(text: str, parts: Sequence[Block]) -> Iterator[tuple[str, list[Block]]]:
    ends = list(accumulate(len(part.text) + 2 for part in parts))
    start = first = 0
    while True:
        stop = start + CHUNK_CHARACTERS
        stop = len(text) if stop >= len(text) else _boundary(text, start + CHUNK_CHARACTERS // 2, stop, -1)
        while ends[first] - 2 <= start:
            first += 1
        last = next(at for at in range(first, len(ends)) if ends[at] >= stop)
        yield text[start:stop].strip(), list(parts[first : last + 1])
        if stop == len(text):
            return
        start = _boundary(text, stop - OVERLAP_CHARACTERS, stop, 0)


def _boundary(text: str, start: int, stop: int, which: int) -> int:
    """The first (0) or last (-1) place of the best kind in this range, or else that end of the range."""
    for pattern in _BOUNDARIES:
        if places := [found.end() for found in pattern.finditer(text, start, stop) if found.end() < stop]:
            return places[which]
    return (start, stop)[which]


def read_chunks(path: Path) -> dict[str, Chunk]:
    chunks: dict[str, Chunk] = {}
    for chunk in storage.read_lines(path, Chunk):
        if chunks.setdefault(chunk.chunk_id, chunk) is not chunk:
            raise BadInput(f"{path} has two chunks with the id {chunk.chunk_id}.")
    return chunks


def digests_by_document(chunks: Iterable[Chunk]) -> dict[str, str]:
    """The prefix keeps a spreadsheet from taking one for a number."""
    texts: dict[str, list[list[str]]] = {}
    for chunk in chunks:
        texts.setdefault(chunk.doc_id, []).append([chunk.chunk_id, chunk.text])
    return {name: f"sha256:{digests.of_value(sorted(some))[:16]}" for name, some in texts.items()}
