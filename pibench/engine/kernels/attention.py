"""Causal attention over a paged bf16 cache.

A page of one head holds its keys as packed weights [PAGE outputs, head size] and its values as packed
weights [head size, PAGE inputs], so both products are those of tile.py. A query's scores are all computed
before its softmax, whose weights are rounded to bf16 and summed as in rowwise.py. Later keys get the
weight zero, which adds nothing: a token's result does not depend on the tokens computed with it.
"""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from pibench.engine.kernels.functions import LOG2_E, exp2
from pibench.engine.kernels.lanes import LANES, load, splat, store, to_bf16, total
from pibench.engine.kernels.rowwise import masked_peak
from pibench.engine.kernels.target import (
    PANEL,
    Floats,
    Indices,
    Operands,
    Pairs,
    inner,
    kernel,
    parallel_kernel,
)
from pibench.engine.kernels.tile import multiply

PAGE = 64
# Queries of one sequence that share a pass over its keys.
BLOCK_TOKENS = 8


def page_shapes(heads: int, head_size: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of one page of keys and one of values, in pairs."""
    return (heads, PAGE // PANEL, head_size // 2, PANEL), (heads, -(-head_size // PANEL), PAGE // 2, PANEL)


@kernel
def remember(k: Floats, v: Floats, slots: Indices, keys: Pairs, value_halves: NDArray[np.uint16]) -> None:
    """Write each token's keys and values [tokens, heads, head size] to slot page * PAGE + place."""
    tokens, heads, size = k.shape
    key, value = np.empty(size, np.uint16), np.empty(size, np.uint16)
    key_pairs = key.view(np.uint32)
    for token in range(tokens):
        page, place = divmod(slots[token], PAGE)
        for head in range(heads):
            for at in range(0, size, LANES):
                store(key, at, to_bf16(load(k, (token * heads + head) * size + at)))
                store(value, at, to_bf16(load(v, (token * heads + head) * size + at)))
            for pair in range(size // 2):
                keys[page, head, place // PANEL, pair, place % PANEL] = key_pairs[pair]
            for at in range(size):
                value_halves[page, head, at // PANEL, place // 2, at % PANEL * 2 + place % 2] = value[at]


@inner
def _score(
    queries: Operands, rows: int, keys: Pairs, pages: Indices, head: int, length: int, out: Floats
) -> None:
    _, heads, panels, pairs, _ = keys.shape
    for first in range(0, length, PANEL):
        following = min(first + PANEL, length - 1)
        here = ((pages[first // PAGE] * heads + head) * panels + first % PAGE // PANEL) * pairs * PANEL
        there = (
            ((pages[following // PAGE] * heads + head) * panels + following % PAGE // PANEL) * pairs * PANEL
        )
        multiply(
            rows,
            (queries, 0, 2 * pairs),
            (keys, here, there - here),
            (out, first, out.shape[1]),
            pairs,
            False,
        )


@inner
def _weigh(scores: Floats, row: int, visible: int, length: int, scale: float, weights: Operands) -> float:
    """Write one row's unnormalised softmax weights, zero from `visible` to `length`, and return their sum."""
    peak, start = masked_peak(scores, row, visible), row * scores.shape[1]
    sums = splat(0)
    for at in range(0, length, LANES):
        some = to_bf16(exp2((load(scores, start + at) - peak) * scale)) if at < visible else splat(0)
        store(weights, start + at, some)
        sums = sums + some
    result: float = total(sums)
    return result


@inner
def _mix(
    weights: Operands, rows: int, values: Pairs, pages: Indices, head: int, length: int, out: Floats
) -> None:
    _, heads, panels, _, _ = values.shape
    size = PAGE // 2 * PANEL
    for first in range(0, length, PAGE):
        page, following = pages[first // PAGE], pages[min(first + PAGE, length - 1) // PAGE]
        pairs = (min(PAGE, length - first) + 1) // 2
        for panel in range(panels):
            columns = (
                values,
                ((page * heads + head) * panels + panel) * size,
                (following - page) * heads * panels * size,
            )
            place = (out, panel * PANEL, out.shape[1])
            multiply(rows, (weights, first, weights.shape[1]), columns, place, pairs, first > 0)


@parallel_kernel
def attend(
    q: Floats,
    keys: Pairs,
    values: Pairs,
    blocks: Indices,
    tables: Indices,
    scale: float,
    threads: int,
    path: Operands,
) -> Floats:
    """Attention for q [tokens, heads, head size].

    Each of `blocks` is (first token, tokens, the first one's position, row of `tables`). A row of
    `tables` lists a sequence's pages. The query heads that share a key head are computed together.
    """
    _, heads, size = q.shape
    group = heads // keys.shape[1]
    most, width = BLOCK_TOKENS * group, tables.shape[1] * PAGE + LANES
    out = np.empty_like(q)
    for thread in prange(threads):
        queries, weights = np.empty((most, size), path.dtype), np.empty((most, width), path.dtype)
        scores, sums = np.empty((most, width), np.float32), np.empty(most, np.float32)
        mixed = np.empty((most, values.shape[2] * PANEL), np.float32)
        for work in range(np.int64(thread), len(blocks) * keys.shape[1], threads):
            head, block = divmod(work, len(blocks))
            first, count, position = blocks[block, 0], blocks[block, 1], blocks[block, 2]
            pages, rows, length = tables[blocks[block, 3]], count * group, position + count
            for row in range(rows):
                start = ((first + row // group) * heads + head * group + row % group) * size
                for at in range(0, size, LANES):
                    store(queries, row * size + at, to_bf16(load(q, start + at)))
            _score(queries, rows, keys, pages, head, length, scores)
            for row in range(rows):
                sums[row] = _weigh(scores, row, position + row // group + 1, length, scale * LOG2_E, weights)
            _mix(weights, rows, values, pages, head, length, mixed)
            for row in range(rows):
                start = ((first + row // group) * heads + head * group + row % group) * size
                for at in range(0, size, LANES):
                    store(out, start + at, load(mixed, row * mixed.shape[1] + at) / sums[row])
    return out
