"""A linear layer, with each row's own LoRA on top."""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy.typing import NDArray

from pibench.engine.cpu.lanes import LANES, SMALLEST_OPERAND, load, store, to_bf16
from pibench.engine.cpu.target import (
    PANEL,
    Floats,
    Operands,
    Pairs,
    aligned_zeros,
    inner,
    parallel_kernel,
)
from pibench.engine.cpu.tile import multiply
from pibench.engine.kernels import Indices

# Rows that stay in a core's L2 cache while the weights stream past.
BLOCK_ROWS = 48
_SMALLEST_BITS = int(np.float32(SMALLEST_OPERAND).view(np.uint32)) >> 16


_NO_PAIRS = np.zeros((0, 1, 1, PANEL), np.uint32)
NO_ADAPTERS = (_NO_PAIRS, np.zeros((0, PANEL), np.float32), _NO_PAIRS, np.zeros((0, 3), np.int64))


class Adapters(NamedTuple):
    """The adapters of one layer, stacked. Zeros pad the smaller ranks, and add nothing to any sum."""

    down: Pairs
    scales: Floats
    up: Pairs


@parallel_kernel
def _pack(matrix: NDArray[np.uint16], halves: NDArray[np.uint16]) -> None:
    outputs, inputs = matrix.shape
    for panel in prange(len(halves)):
        for column in range(min(PANEL, outputs - panel * PANEL)):
            for at in range(inputs):
                bits = matrix[panel * PANEL + column, at]
                halves[panel, at // 2, column, at % 2] = bits if bits & 0x7FFF >= _SMALLEST_BITS else 0


def pack(matrix: NDArray[np.uint16]) -> Pairs:
    """bf16 bits [outputs, inputs] as [panels, pairs of inputs, PANEL outputs], padded with zeros."""
    outputs, inputs = matrix.shape
    halves = aligned_zeros((-(-outputs // PANEL), -(-inputs // 2), PANEL, 2), np.uint16)
    _pack(matrix, halves)
    return halves.view(np.uint32)[..., 0]


def unpack_rows(weights: Pairs, rows: Indices) -> Floats:
    """Rows of the matrix that was packed."""
    halves = np.ascontiguousarray(weights[rows // PANEL, :, rows % PANEL]).view(np.uint16)
    return (halves.astype(np.uint32) << 16).view(np.float32)


@inner
def _reduce_rank(
    x: Operands, adapters: Adapters, adapter: int, first: int, rows: int, sums: Floats, reduced: Operands
) -> None:
    _, panels, pairs, _ = adapters.down.shape
    width, size = panels * PANEL, pairs * PANEL
    for panel in range(panels):
        down = (adapters.down, (adapter * panels + panel) * size, size)
        out = (sums, first * width + panel * PANEL, width)
        multiply(rows, (x, first * 2 * pairs, 2 * pairs), down, out, pairs, False)
    for row in range(first, first + rows):
        for at in range(0, width, LANES):
            scaled = load(sums, row * width + at) * load(adapters.scales, adapter * width + at)
            store(reduced, row * width + at, to_bf16(scaled))


@inner
def _expand_rank(
    reduced: Operands, adapters: Adapters, adapter: int, first: int, rows: int, panel: int, out: Floats
) -> None:
    _, panels, pairs, _ = adapters.up.shape
    width, stride = reduced.shape[1], out.shape[1]
    up = (adapters.up, (adapter * panels + panel) * pairs * PANEL, pairs * PANEL)
    multiply(
        rows, (reduced, first * width, width), up, (out, first * stride + panel * PANEL, stride), pairs, True
    )


@parallel_kernel
def project(
    x: Floats, weights: Pairs, down: Pairs, scales: Floats, up: Pairs, spans: Indices, path: Operands
) -> Floats:
    """bf16(x) @ W, and for each (first row, rows, adapter) of `spans`, + bf16(scale * bf16(x) @ A) @ B.

    An output takes its terms in the order of tile.py: first all those of W, then those of B.
    Only the type of `path` matters: it selects the instruction.
    """
    rows, inputs = x.shape
    panels, pairs, _ = weights.shape
    out = np.empty((rows, panels * PANEL), np.float32)
    operands = np.empty((rows, inputs), path.dtype)
    for row in prange(rows):
        for at in range(row * inputs, (row + 1) * inputs, LANES):
            store(operands, at, to_bf16(load(x, at)))

    sums = np.empty((rows, scales.shape[1]), np.float32)
    reduced = np.empty((rows, scales.shape[1]), path.dtype)
    if len(spans):
        for span in prange(len(spans)):
            first, count, adapter = spans[span, 0], spans[span, 1], spans[span, 2]
            _reduce_rank(operands, Adapters(down, scales, up), adapter, first, count, sums, reduced)

    blocks = (rows + BLOCK_ROWS - 1) // BLOCK_ROWS
    for work in prange(blocks * panels):
        block, panel = divmod(np.int64(work), panels)
        top, bottom = rows * block // blocks, rows * (block + 1) // blocks
        columns = (weights, panel * pairs * PANEL, pairs * PANEL)
        place = (out, top * panels * PANEL + panel * PANEL, panels * PANEL)
        multiply(bottom - top, (operands, top * inputs, inputs), columns, place, pairs, False)
        for span in range(len(spans)):
            start, stop = max(top, spans[span, 0]), min(bottom, spans[span, 0] + spans[span, 1])
            if start < stop:
                _expand_rank(
                    reduced, Adapters(down, scales, up), spans[span, 2], start, stop - start, panel, out
                )
    return out
