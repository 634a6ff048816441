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
from pibench.engine.cpu.lanes import LANES, claim, load, prefetch, splat, store, to_bf16, total
from pibench.engine.cpu.rowwise import masked_peak, normalise
from pibench.engine.cpu.target import PANEL, Floats, Operands, Pairs, inner, kernel, parallel_kernel
from pibench.engine.cpu.tile import multiply
from pibench.engine.kernels import PAGE, Indices

# Tokens whose queries share a pass over the keys.
_BLOCK_TOKENS = 8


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
    rounded = np.empty((len(x), 2 * key_heads * size), np.uint16)
    for token in prange(len(x)):
        page, place = divmod(slots[token], PAGE)
        # A key is a column of its page, so each of its pairs is in a cache line of its own.
        for head in range(key_heads):
            column = ((page * key_heads + head) * PAGE + place // PANEL * PANEL) * (size // 2) + place % PANEL
            for pair in range(size // 2):
                prefetch(keys, column + pair * PANEL)
        first_query = token * x.shape[1]
        first_key = first_query + heads * query_stride
        for head in range(heads + key_heads):
            start = first_query + head * query_stride if head < heads else first_key + (head - heads) * size
            if len(norms):
                normalise(x, start, size, norms, 0 if head < heads else size, epsilon, x, start)
            _rotate(x, start, cos, sin, token)
        for at in range(0, rounded.shape[1], LANES):
            store(rounded, token * rounded.shape[1] + at, to_bf16(load(x, first_key + at)))
        for head in range(key_heads):
            for pair in range(size // 2):
                even, odd = rounded[token, head * size + 2 * pair], rounded[token, head * size + 2 * pair + 1]
                keys[page, head, place // PANEL, pair, place % PANEL] = np.uint32(even) | np.uint32(odd) << 16
            for at in range(size):
                value = rounded[token, (key_heads + head) * size + at]
                value_halves[page, head, at // PANEL, place // 2, at % PANEL * 2 + place % 2] = value


@kernel
def blocks_of(positions: Indices, owners: Indices, tables: Indices) -> Indices:
    """Where each block of tokens starts, and the end. Neighbours that share half their pages go together."""
    edges, count = np.zeros(len(owners) + 1, np.int64), 0
    for token in range(1, len(owners)):
        middle = max(positions[token], positions[token - 1]) // PAGE // 2
        apart = tables[owners[token], middle] != tables[owners[token - 1], middle]
        if apart or token - edges[count] == _BLOCK_TOKENS:
            count += 1
            edges[count] = token
    edges[count + 1] = len(owners)
    return edges[: count + 2]


@inner
def _list_visits(
    first: int, stop: int, window: int, positions: Indices, owners: Indices, tables: Indices, visits: Indices
) -> tuple[int, int]:
    """Write (page, its column, its keys, first token, tokens) for each run of tokens that see one page.

    Returns their number and the position of column 0. That starts a page, so each key keeps its lane.
    """
    low, high = positions[first], positions[first]
    for token in range(first, stop):
        low, high = min(low, positions[token]), max(high, positions[token])
    origin, count = max(low + 1 - window, 0) // PAGE * PAGE, 0
    for start in range(origin, high + 1, PAGE):
        page_before = -1
        for token in range(first, stop):
            seen = positions[token] - window - PAGE + 1 < start <= positions[token]
            page = tables[owners[token], start // PAGE] if seen else -1
            if seen and page != page_before:
                visits[count, 0], visits[count, 1], visits[count, 2] = page, start - origin, 0
                visits[count, 3], visits[count, 4] = token - first, 0
                count += 1
            if seen:
                visits[count - 1, 2] = max(visits[count - 1, 2], min(positions[token] + 1 - start, PAGE))
                visits[count - 1, 4] += 1
            page_before = page
    return count, origin


@inner
def _score(
    queries: Operands, group: int, keys: Pairs, head: int, visits: Indices, count: int, out: Floats
) -> None:
    _, heads, panels, pairs, _ = keys.shape
    size, stride = pairs * PANEL, out.shape[1]
    for visit in range(count):
        page, row, rows = visits[visit, 0], visits[visit, 3] * group, visits[visit, 4] * group
        ahead = (visits[min(visit + 1, count - 1), 0] - page) * heads * panels * size
        for panel in range((visits[visit, 2] + PANEL - 1) // PANEL):
            columns = (keys, ((page * heads + head) * panels + panel) * size, ahead)
            place = (out, row * stride + visits[visit, 1] + panel * PANEL, stride)
            multiply(rows, (queries, row * 2 * pairs, 2 * pairs), columns, place, pairs, False)


@inner
def _weigh(scores: Floats, row: int, first: int, stop: int, scale: float, weights: Operands) -> float:
    """Write a row's unnormalised softmax weights, and return their sum.

    They are zero in the rest of the pages in which `first` to `stop` lies.
    """
    low, start = first // PAGE * PAGE, row * scores.shape[1]
    for at in range(low, first):
        scores[row, at] = -np.inf
    peak, sums = masked_peak(scores, row, low, stop), splat(0)
    for at in range(low, (stop + PAGE - 1) // PAGE * PAGE, LANES):
        some = to_bf16(exp2((load(scores, start + at) - peak) * scale)) if at < stop else splat(0)
        store(weights, start + at, some)
        sums = sums + some
    result: float = total(sums)
    return result


@inner
def _mix(
    weights: Operands, group: int, values: Pairs, head: int, visits: Indices, count: int, out: Floats
) -> None:
    """Adds to `out`."""
    _, heads, panels, _, _ = values.shape
    size, stride = PAGE // 2 * PANEL, weights.shape[1]
    for visit in range(count):
        page, row, rows = visits[visit, 0], visits[visit, 3] * group, visits[visit, 4] * group
        ahead = (visits[min(visit + 1, count - 1), 0] - page) * heads * panels * size
        x, pairs = (weights, row * stride + visits[visit, 1], stride), (visits[visit, 2] + 1) // 2
        for panel in range(panels):
            columns = (values, ((page * heads + head) * panels + panel) * size, ahead)
            multiply(rows, x, columns, (out, row * out.shape[1] + panel * PANEL, out.shape[1]), pairs, True)


@parallel_kernel
def attend(
    x: Floats,
    heads: int,
    query_stride: int,
    scale: float,
    window: int,
    keys: Pairs,
    values: Pairs,
    edges: Indices,
    positions: Indices,
    owners: Indices,
    tables: Indices,
    threads: int,
    path: Operands,
) -> Floats:
    """Attention for the queries in `x`. Where their stride leaves room for gates, those are applied.

    A token's pages are the row of `tables` that `owners` names. The queries of a block that share a key
    head and a page are multiplied with it together, whichever sequences they belong to.
    """
    size, group, blocks = 2 * keys.shape[3], heads // keys.shape[1], len(edges) - 1
    most, width = _BLOCK_TOKENS * group, tables.shape[1] * PAGE + 2 * LANES
    out, claimed = np.empty((len(x), heads * size), np.float32), np.empty(1, np.int64)
    claimed[0] = 0  # np.zeros would start a parallel loop of its own.
    for _thread in prange(threads):
        queries, weights = np.empty((most, size), path.dtype), np.empty((most, width), path.dtype)
        scores, sums = np.empty((most, width), np.float32), np.empty(most, np.float32)
        mixed = np.empty((most, values.shape[2] * PANEL), np.float32)
        visits = np.empty((_BLOCK_TOKENS * tables.shape[1], 5), np.int64)
        for _ in range(blocks * keys.shape[1]):
            work = claim(claimed, 0)
            if work >= blocks * keys.shape[1]:
                break
            head, first, stop = work // blocks, edges[work % blocks], edges[work % blocks + 1]
            count, origin = _list_visits(first, stop, window, positions, owners, tables, visits)
            for row in range((stop - first) * group):
                start = (first + row // group) * x.shape[1] + (head * group + row % group) * query_stride
                for at in range(0, size, LANES):
                    store(queries, row * size + at, to_bf16(load(x, start + at)))
                    store(mixed, row * mixed.shape[1] + at, splat(0))
            _score(queries, group, keys, head, visits, count, scores)
            for row in range((stop - first) * group):
                end = positions[first + row // group] + 1 - origin
                sums[row] = _weigh(scores, row, max(end - window, 0), end, scale * LOG2_E, weights)
            _mix(weights, group, values, head, visits, count, mixed)
            for row in range((stop - first) * group):
                token, own_head = first + row // group, head * group + row % group
                for at in range(0, size, LANES):
                    result = load(mixed, row * mixed.shape[1] + at) / sums[row]
                    if query_stride > size:
                        gate = load(x, token * x.shape[1] + own_head * query_stride + size + at)
                        result = result / (exp2(gate * -LOG2_E) + 1)
                    store(out, (token * heads + own_head) * size + at, result)
    return out
