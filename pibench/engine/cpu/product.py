"""A linear layer, with the norm or gate before it and each row's own LoRA on top."""

import numpy as np
from numba import prange

from pibench.engine.cpu.lanes import LANES, claim, load, store, to_bf16
from pibench.engine.cpu.rowwise import gate, norm_scale
from pibench.engine.cpu.target import PANEL, Floats, Operands, Pairs, inner, parallel_kernel
from pibench.engine.cpu.tile import multiply, multiply_narrow
from pibench.engine.kernels import Indices

# A block of rows stays in a core's second-level cache while the weights stream past.
_BLOCK_BYTES = 2**17
_FEWEST_BLOCK_ROWS = 48
# Fewer rows are prepared sooner than the other threads would wake.
_ROWS_WORTH_SHARING = 8
_NEIGHBOURS_HELPED = 3
_COUNTERS_PER_CACHE_LINE = 8

# A norm's weight and epsilon, then a gate's linear and cubic terms. What is absent is empty or zero.
Entry = tuple[Floats, float, float, float]
PLAIN: Entry = (np.zeros(0, np.float32), 0.0, 0.0, 0.0)

# `down`, `scales` and `up` of all adapters, stacked, and (first row, end row, adapter) for each run of rows.
# Zeros pad the smaller ranks, and add nothing to any sum.
Adapters = tuple[Pairs, Floats, Pairs, Indices]
_NO_PAIRS = np.zeros((0, 1, 1, PANEL), np.uint32)
NO_ADAPTERS: Adapters = (_NO_PAIRS, np.zeros((0, 0), np.float32), _NO_PAIRS, np.zeros((0, 3), np.int64))


@inner
def _enter(x: Floats, row: int, entry: Entry, operands: Operands) -> None:
    weight, epsilon, linear, cubic = entry
    inputs = operands.shape[1]
    source, target = row * x.shape[1], row * inputs
    if len(weight):
        scale = norm_scale(x, source, inputs, epsilon)
        for at in range(0, inputs, LANES):
            store(operands, target + at, to_bf16(load(x, source + at) * scale * load(weight, at)))
    elif linear:
        for at in range(0, inputs, LANES):
            gated = gate(load(x, source + at), linear, cubic) * load(x, source + inputs + at)
            store(operands, target + at, to_bf16(gated))
    else:
        for at in range(0, inputs, LANES):
            store(operands, target + at, to_bf16(load(x, source + at)))


@inner
def _reduce_rank(x: Operands, top: int, bottom: int, adapters: Adapters, sums: Floats, out: Operands) -> None:
    down, scales, _, spans = adapters
    _, panels, pairs, _ = down.shape
    width, size = scales.shape[1], pairs * LANES
    for span in range(len(spans)):
        first, stop, adapter = max(top, spans[span, 0]), min(bottom, spans[span, 1]), spans[span, 2]
        if first >= stop:
            continue
        for panel in range(panels):
            weights = (down, (adapter * panels + panel) * size, size)
            place = (sums, first * width + panel * LANES, width)
            multiply_narrow(stop - first, (x, first * 2 * pairs, 2 * pairs), weights, place, pairs, False)
        for row in range(first, stop):
            for at in range(0, width, LANES):
                scaled = load(sums, row * width + at) * load(scales, adapter * width + at)
                store(out, row * width + at, to_bf16(scaled))


@inner
def _fill_panel(
    x: Operands,
    reduced: Operands,
    weights: Pairs,
    adapters: Adapters,
    panel: int,
    top: int,
    bottom: int,
    out: Floats,
) -> None:
    _, _, up, spans = adapters
    (panels, pairs, _), ranks, stride = weights.shape, up.shape[2], out.shape[1]
    columns, place = (weights, panel * pairs * PANEL, pairs * PANEL), top * stride + panel * PANEL
    multiply(bottom - top, (x, top * x.shape[1], x.shape[1]), columns, (out, place, stride), pairs, False)
    for span in range(len(spans)):
        first, stop, adapter = max(top, spans[span, 0]), min(bottom, spans[span, 1]), spans[span, 2]
        if first < stop:
            rows = (reduced, first * reduced.shape[1], reduced.shape[1])
            columns = (up, (adapter * panels + panel) * ranks * PANEL, ranks * PANEL)
            multiply(stop - first, rows, columns, (out, first * stride + panel * PANEL, stride), ranks, True)


@parallel_kernel
def project(
    x: Floats,
    norm: Floats,
    epsilon: float,
    linear: float,
    cubic: float,
    weights: Pairs,
    down: Pairs,
    scales: Floats,
    up: Pairs,
    spans: Indices,
    threads: int,
    path: Operands,
) -> Floats:
    """With e = bf16(entry(x)): e @ W, and for the rows of an adapter, + bf16(scale * e @ A) @ B.

    An output takes its terms in the order of tile.py: first all those of W, then those of B.
    Only the type of `path` matters: it selects the instruction.
    """
    rows, (panels, pairs, _) = len(x), weights.shape
    out, sums = np.empty((rows, panels * PANEL), np.float32), np.empty((rows, scales.shape[1]), np.float32)
    operands, reduced = np.empty((rows, 2 * pairs), path.dtype), np.empty(sums.shape, path.dtype)
    if rows < _ROWS_WORTH_SHARING:
        for row in range(rows):
            _enter(x, row, (norm, epsilon, linear, cubic), operands)
        _reduce_rank(operands, 0, rows, (down, scales, up, spans), sums, reduced)
    else:
        for thread in prange(threads):
            share = int(np.int64(thread))  # Numba's index is unsigned.
            top, bottom = rows * share // threads, rows * (share + 1) // threads
            for row in range(top, bottom):
                _enter(x, row, (norm, epsilon, linear, cubic), operands)
            _reduce_rank(operands, top, bottom, (down, scales, up, spans), sums, reduced)

    blocks = -(-rows // max(_BLOCK_BYTES // operands.strides[0], _FEWEST_BLOCK_ROWS))
    cells, claimed = blocks * panels, np.empty((threads, _COUNTERS_PER_CACHE_LINE), np.int64)
    for owner in range(threads):
        claimed[owner, 0] = cells * owner // threads
    # Each thread owns an equal stretch of the cells, which may end inside one. Cores differ in speed, so
    # one that is done helps its neighbours.
    for thread in prange(threads):
        for turn in range(min(threads, 1 + _NEIGHBOURS_HELPED)):
            owner = (int(np.int64(thread)) + turn) % threads
            for _ in range(cells):
                cell = claim(claimed, owner * _COUNTERS_PER_CACHE_LINE)
                low, high = cells * owner - cell * threads, cells * (owner + 1) - cell * threads
                if high <= 0:
                    break
                first = rows * (cell // panels) // blocks
                height = rows * (cell // panels + 1) // blocks - first
                low, high = (
                    first + height * max(low, 0) // threads,
                    first + height * min(high, threads) // threads,
                )
                if low < high:
                    _fill_panel(
                        operands, reduced, weights, (down, scales, up, spans), cell % panels, low, high, out
                    )
    return out
