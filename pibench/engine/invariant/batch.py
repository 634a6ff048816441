"""One step's tokens, packed into a single row as the kernels want them."""

from itertools import groupby

import numpy as np
from attrs import frozen

from pibench.engine.invariant.scheduler import Chunk
from pibench.engine.kernels.attention import BLOCK_TOKENS, PAGE
from pibench.engine.kernels.product import BLOCK_ROWS
from pibench.engine.kernels.target import Indices


@frozen
class Batch:
    """See `attend` for `blocks` and `tables`, `remember` for `slots`, and `project` for `spans`."""

    tokens: Indices
    positions: Indices
    slots: Indices
    blocks: Indices
    tables: Indices
    spans: Indices


def pack(chunks: list[Chunk]) -> Batch:
    tables = np.zeros((len(chunks), max(-(-chunk.stop // PAGE) for chunk in chunks)), np.int64)
    tokens: list[int] = []
    blocks = []
    for index, chunk in enumerate(chunks):
        pages = chunk.sequence.pages[: tables.shape[1]]
        tables[index, : len(pages)] = pages
        for start in range(chunk.start, chunk.stop, BLOCK_TOKENS):
            blocks.append(
                (len(tokens) + start - chunk.start, min(BLOCK_TOKENS, chunk.stop - start), start, index)
            )
        tokens += chunk.sequence.tokens[chunk.start : chunk.stop]
    positions = np.concatenate([np.arange(chunk.start, chunk.stop) for chunk in chunks])
    owners = np.repeat(np.arange(len(chunks)), [chunk.stop - chunk.start for chunk in chunks])
    slots = tables[owners, positions // PAGE] * PAGE + positions % PAGE
    return Batch(np.array(tokens), positions, slots, np.array(blocks), tables, _adapter_spans(chunks))


def _adapter_spans(chunks: list[Chunk]) -> Indices:
    spans, first = [], 0
    for adapter, group in groupby(chunks, lambda chunk: chunk.sequence.adapter):
        stop = first + sum(chunk.stop - chunk.start for chunk in group)
        if adapter is not None:
            spans += [
                (row, min(BLOCK_ROWS // 2, stop - row), adapter)
                for row in range(first, stop, BLOCK_ROWS // 2)
            ]
        first = stop
    return np.array(spans, np.int64).reshape(-1, 3)
