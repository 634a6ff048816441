"""Weights in the order in which tile.py reads them."""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from pibench.engine.cpu.lanes import SMALLEST_OPERAND
from pibench.engine.cpu.target import PANEL, Floats, Pairs, parallel_kernel, weight_zeros
from pibench.engine.kernels import Indices

_SMALLEST_BITS = int(np.float32(SMALLEST_OPERAND).view(np.uint32)) >> 16
# Inputs that are transposed together, so that what is written stays in the first-level cache.
_STRIP = 128


@parallel_kernel
def _pack(matrix: NDArray[np.uint16], halves: NDArray[np.uint16]) -> None:
    (outputs, inputs), columns = matrix.shape, halves.shape[2]
    for panel in prange(len(halves)):
        for strip in range(0, inputs, _STRIP):
            for column in range(min(columns, outputs - panel * columns)):
                for at in range(strip, min(strip + _STRIP, inputs)):
                    bits = matrix[panel * columns + column, at]
                    halves[panel, at >> 1, column, at & 1] = bits if bits & 0x7FFF >= _SMALLEST_BITS else 0


def pack(matrix: NDArray[np.uint16], columns: int = PANEL) -> Pairs:
    """bf16 bits [outputs, inputs] as [panels, pairs of inputs, `columns` outputs], padded with zeros."""
    outputs, inputs = matrix.shape
    halves = weight_zeros((-(-outputs // columns), -(-inputs // 2), columns, 2))
    _pack(matrix, halves)
    return halves.view(np.uint32)[..., 0]


def unpack_rows(weights: Pairs, rows: Indices) -> Floats:
    """Rows of the matrix that was packed."""
    halves = np.ascontiguousarray(weights[rows // PANEL, :, rows % PANEL]).view(np.uint16)
    return (halves.astype(np.uint32) << 16).view(np.float32)
