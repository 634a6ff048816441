# mypy: allow-untyped-decorators
"""What the kernels have in common."""

import math
from typing import Any

import triton
import triton.language as tl

LOG2_E = tl.constexpr(math.log2(math.e))
# Left to itself, the compiler may fuse a multiply and an add for some rows of a tile and not for others.
UNFUSED: dict[str, Any] = {"enable_fp_fusion": False}
_TILE_ELEMENTS = 4096


def padded(size: int) -> int:
    """The sides of a tile are powers of two."""
    return 1 << (size - 1).bit_length()


def rows_per_tile(width: int) -> int:
    return max(1, _TILE_ELEMENTS // padded(width))


def count(size: int, tile: int) -> int:
    return -(-size // tile)


@triton.jit
def own_rows(ROWS: tl.constexpr) -> tl.tensor:
    """This program's rows, as a column. They are 64-bit, and so is every offset made from them."""
    return tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]


@triton.jit
def sigmoid(x: tl.tensor) -> tl.tensor:
    return 1 / (tl.exp2(-x * LOG2_E) + 1)


@triton.jit
def inverse_rms(x: tl.tensor, width: tl.tensor, epsilon: tl.tensor) -> tl.tensor:
    """Of each row of a tile, whose padding must be zero."""
    return tl.rsqrt(tl.sum(x * x, 1)[:, None] / width + epsilon)
