"""Causal attention over a paged bf16 cache.

A page of one head holds its keys as packed weights [PAGE outputs, head size] and its values as packed
weights [head size, PAGE inputs], so both products are those of tile.py. A query's scores are all computed
before its softmax, whose weights are rounded to bf16 and summed as in rowwise.py. Keys that it cannot see
get the weight zero, which adds nothing: a token's result does not depend on the tokens computed with it.
"""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from pibench.engine.cpu.functions import LOG2_E, exp2
from pibench.engine.cpu.lanes import LANES, load, splat, store, to_bf16, total
from pibench.engine.cpu.rowwise import masked_peak, normalise
from pibench.engine.cpu.target import PANEL, Floats, Operands, Pairs, inner, parallel_kernel
from pibench.engine.cpu.tile import multiply
from pibench.engine.kernels import PAGE, Indices

# Queries of one sequence that share a pass over its keys.
BLOCK_TOKENS = 8


def page_shapes(heads: int, head_size: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of one page of keys and one of values, in pairs."""
    return (heads, PAGE // PANEL, head_size // 2, PANEL), (heads, -(-head_size // PANEL), PAGE // 2, PANEL)


@inner
def _rotate(x: Floats, start: int, cos: Floats, sin: Floats, token: int) -> None:
    half = cos.shape[1]
    for at in range(0, half, LANES):
        low, high = load(x, start + at), load(x, start + half + at)
        c, s = load(cos, token * half + at), load(sin, token * half + at)
        store(x, start + at, low * c - high * s)
        store(x, start + half + at, high * c + low * s)


@parallel_kernel
def remember(
    x: Floats,
    heads: int,
    query_stride: int,
    norms: Floats,
    epsilon: float,
    cos: Floats,
    sin: Floats,
    slots: Indices,
    keys: Pairs,
    value_halves: NDArray[np.uint16],
) -> None:
    """Normalise and rotate the queries and keys in `x`, and write the keys and values to their slots."""
    key_heads, size = keys.shape[1], 2 * keys.shape[3]
    for token in prange(len(x)):
        first_query = token * x.shape[1]
        first_key = first_query + heads * query_stride
        for head in range(heads + key_heads):
            start = first_query + head * query_stride if head < heads else first_key + (head - heads) * size
            if len(norms):
                normalise(x, start, size, norms, 0 if head < heads else size, epsilon, x, start)
            _rotate(x, start, cos, sin, token)
        page, place = divmod(slots[token], PAGE)
        bits = np.empty(2 * key_heads * size, np.uint16)
        for at in range(0, len(bits), LANES):
            store(bits, at, to_bf16(load(x, first_key + at)))
        for head in range(key_heads):
            for pair in range(size // 2):
                even, odd = (
                    np.uint32(bits[head * size + 2 * pair]),
                    np.uint32(bits[head * size + 2 * pair + 1]),
                )
                keys[page, head, place // PANEL, pair, place % PANEL] = even | odd << 16
            for at in range(size):
                value = bits[(key_heads + head) * size + at]
                value_halves[page, head, at // PANEL, place // 2, at % PANEL * 2 + place % 2] = value


@inner
def _score(
    queries: Operands, rows: int, keys: Pairs, pages: Indices, head: int, length: int, out: Floats
) -> None:
    _, heads, panels, pairs, _ = keys.shape
    size = pairs * PANEL
    for first in range(0, length, PANEL):
        later = min(first + PAGE, length - 1)
        here = ((pages[first // PAGE] * heads + head) * panels + first % PAGE // PANEL) * size
        there = ((pages[later // PAGE] * heads + head) * panels + later % PAGE // PANEL) * size
        columns = (keys, here, there - here)
        multiply(rows, (queries, 0, 2 * pairs), columns, (out, first, out.shape[1]), pairs, False)


@inner
def _weigh(
    scores: Floats, row: int, first: int, stop: int, length: int, scale: float, weights: Operands
) -> float:
    """Write one row's unnormalised softmax weights, zero outside `first` to `stop`, and return their sum."""
    for at in range(first):
        scores[row, at] = -np.inf
    peak, start = masked_peak(scores, row, stop), row * scores.shape[1]
    sums = splat(0)
    for at in range(0, length, LANES):
        some = to_bf16(exp2((load(scores, start + at) - peak) * scale)) if at < stop else splat(0)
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
        pairs, ahead = (min(PAGE, length - first) + 1) // 2, (following - page) * heads * panels * size
        for panel in range(panels):
            columns = (values, ((page * heads + head) * panels + panel) * size, ahead)
            place = (out, panel * PANEL, out.shape[1])
            multiply(rows, (weights, first, weights.shape[1]), columns, place, pairs, first > 0)


@parallel_kernel
def attend(
    x: Floats,
    heads: int,
    query_stride: int,
    scale: float,
    window: int,
    keys: Pairs,
    values: Pairs,
    blocks: Indices,
    tables: Indices,
    threads: int,
    path: Operands,
) -> Floats:
    """Attention for the queries in `x`. Where their stride leaves room for gates, those are applied.

    Each of `blocks` is (first token, tokens, the first one's position, row of `tables`). The query heads
    that share a key head are computed together.
    """
    size, group = 2 * keys.shape[3], heads // keys.shape[1]
    most, width = BLOCK_TOKENS * group, tables.shape[1] * PAGE + LANES
    out = np.empty((len(x), heads * size), np.float32)
    for thread in prange(threads):
        queries, weights = np.empty((most, size), path.dtype), np.empty((most, width), path.dtype)
        scores, sums = np.empty((most, width), np.float32), np.empty(most, np.float32)
        mixed = np.empty((most, values.shape[2] * PANEL), np.float32)
        for work in range(np.int64(thread), len(blocks) * keys.shape[1], threads):
            head, block = divmod(work, len(blocks))
            first, count = blocks[block, 0], blocks[block, 1]
            # Whole pages before the window are skipped, so each key keeps its lane.
            skipped = max(blocks[block, 2] + 1 - window, 0) // PAGE
            pages, position = tables[blocks[block, 3], skipped:], blocks[block, 2] - skipped * PAGE
            rows, length = count * group, position + count
            for row in range(rows):
                start = (first + row // group) * x.shape[1] + (head * group + row % group) * query_stride
                for at in range(0, size, LANES):
                    store(queries, row * size + at, to_bf16(load(x, start + at)))
            _score(queries, rows, keys, pages, head, length, scores)
            for row in range(rows):
                stop = position + row // group + 1
                sums[row] = _weigh(scores, row, max(stop - window, 0), stop, length, scale * LOG2_E, weights)
            _mix(weights, rows, values, pages, head, length, mixed)
            for row in range(rows):
                token, own_head = first + row // group, head * group + row % group
                for at in range(0, size, LANES):
                    result = load(mixed, row * mixed.shape[1] + at) / sums[row]
                    if query_stride > size:
                        gate = load(x, token * x.shape[1] + own_head * query_stride + size + at)
                        result = result / (exp2(gate * -LOG2_E) + 1)
                    store(out, (token * heads + own_head) * size + at, result)
    return out
