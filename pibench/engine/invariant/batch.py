"""From a step's chunks to the arrays that kernels take."""

import numpy as np

from pibench.engine.invariant.scheduler import Chunk
from pibench.engine.kernels import PAGE, Batch


def pack(chunks: list[Chunk]) -> Batch:
    tables = np.zeros((len(chunks), max(-(-chunk.stop // PAGE) for chunk in chunks)), np.int64)
    for table, chunk in zip(tables, chunks, strict=True):
        pages = chunk.sequence.pages[: len(table)]
        table[: len(pages)] = pages
    counts = np.array([chunk.stop - chunk.start for chunk in chunks])
    positions = np.array([position for chunk in chunks for position in range(chunk.start, chunk.stop)])
    owners = np.repeat(np.arange(len(chunks)), counts)
    return Batch(
        tokens=np.array(
            [token for chunk in chunks for token in chunk.sequence.tokens[chunk.start : chunk.stop]]
        ),
        positions=positions,
        slots=tables[owners, positions // PAGE] * PAGE + positions % PAGE,
        first_rows=counts.cumsum() - counts,
        counts=counts,
        adapters=np.array([chunk.sequence.adapter for chunk in chunks]),
        states=np.array([chunk.sequence.state for chunk in chunks]),
        tables=tables,
    )
