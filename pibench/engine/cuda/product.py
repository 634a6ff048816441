# mypy: allow-untyped-decorators
"""Matrix products with unmerged adapters, on tensor cores.

One program makes a whole output: it sums over the inputs in rising blocks, in float32, and then over the
ranks of its row's adapter. Rows with different adapters share a tile, and so one pass over the weights.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl

from pibench.engine.cuda import tiles
from pibench.engine.cuda.step import Step
from pibench.engine.kernels import LowRank

_ROWS, _OUTPUTS, _INPUTS = 64, 64, 128
# The low-rank product has few outputs, so it takes small tiles and long strides through the inputs.
_SHRINK_ROWS, _SHRINK_INPUTS = 16, 256
_RANKS = tl.constexpr(16)
_ABOVE_ANY_ADAPTER = tl.constexpr(2**30)


@triton.jit
def _product(
    x_rows: tl.tensor,
    live_rows: tl.tensor,
    weight_rows: tl.tensor,
    live_weights: tl.tensor,
    inputs: tl.tensor,
    INPUTS: tl.constexpr,
) -> tl.tensor:
    """`x_rows` is a column of pointers, and `weight_rows` a row of them."""
    total = tl.zeros((x_rows.shape[0], weight_rows.shape[1]), tl.float32)
    for first in range(0, inputs, INPUTS):
        at = tl.arange(0, INPUTS) + first
        x = tl.load(x_rows + at[None, :], live_rows & (at[None, :] < inputs), 0.0)
        weights = tl.load(weight_rows + at[:, None], live_weights & (at[:, None] < inputs), 0.0)
        total = tl.dot(x, weights, total)
    return total


@triton.jit
def _adapters_of(adapters: tl.tensor, row: tl.tensor, live: tl.tensor) -> tuple[tl.tensor, ...]:
    """Each row's adapter, and the range of those that occur."""
    own = tl.load(adapters + row, live, -1)
    return own, tl.min(tl.where(own < 0, _ABOVE_ANY_ADAPTER, own)), tl.max(own) + 1


@triton.jit(do_not_specialize=["rows", "rank_blocks"])
def _shrink(
    x: tl.tensor,
    down: tl.tensor,
    scales: tl.tensor,
    adapters: tl.tensor,
    low: tl.tensor,
    rows: int,
    inputs: int,
    rank_blocks: int,
    ROWS: tl.constexpr,
    INPUTS: tl.constexpr,
) -> None:
    """low = bf16(scales * x @ down.T), for each row that has an adapter."""
    row, rank = tiles.own_rows(ROWS), rank_blocks * _RANKS
    at = tl.program_id(1) * _RANKS + tl.arange(0, _RANKS)[None, :]
    own, lowest, beyond = _adapters_of(adapters, row, row < rows)
    for adapter in range(lowest, beyond):
        ranks = at + rank * adapter
        total = _product(x + row * inputs, own == adapter, down + ranks * inputs, at < rank, inputs, INPUTS)
        tl.store(low + row * rank + at, (total * tl.load(scales + ranks)).to(tl.bfloat16), own == adapter)


@triton.jit(do_not_specialize=["rows", "outputs", "rank_blocks"])
def _project(
    x: tl.tensor,
    panels: tl.tensor,
    low: tl.tensor,
    up: tl.tensor,
    adapters: tl.tensor,
    out: tl.tensor,
    rows: int,
    inputs: int,
    outputs: int,
    rank_blocks: int,
    ROWS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    INPUTS: tl.constexpr,
) -> None:
    """Each of `panels` is (the address of some rows of weights, their first output, their number)."""
    row, at, panel = tiles.own_rows(ROWS), tl.arange(0, OUTPUTS)[None, :], panels + tl.program_id(1) * 3
    weights = tl.multiple_of(tl.load(panel).to(tl.pointer_type(tl.bfloat16)), 16)
    output, live_outputs, live_rows = tl.load(panel + 1) + at, at < tl.load(panel + 2), row < rows
    total = _product(x + row * inputs, live_rows, weights + at * inputs, live_outputs, inputs, INPUTS)
    rank = rank_blocks * _RANKS
    own, lowest, beyond = _adapters_of(adapters, row, live_rows & (rank > 0))
    for adapter in range(lowest, beyond):
        up_rows = up + (output + tl.cast(outputs, tl.int64) * adapter) * rank
        change = _product(low + row * rank, own == adapter, up_rows, live_outputs, rank, _RANKS)
        total = tl.where(own == adapter, total + change, total)
    tl.store(out + row * outputs + output, total, live_rows & live_outputs)


class Weights:
    """Matrices that share an input. They stay where they were loaded, and are found by their addresses."""

    def __init__(self, parts: Sequence[torch.Tensor], low_rank: LowRank | None) -> None:
        self.parts = [part.contiguous() for part in parts]
        self.outputs, self._inputs, panels = 0, parts[0].shape[1], []
        for part in self.parts:
            address, row_bytes = part.data_ptr(), self._inputs * part.element_size()
            panels += [
                (address + first * row_bytes, self.outputs + first, min(_OUTPUTS, len(part) - first))
                for first in range(0, len(part), _OUTPUTS)
            ]
            self.outputs += len(part)
        self._panels = torch.tensor(panels, dtype=torch.int64, device=parts[0].device)
        self._low_rank = _in_whole_blocks(low_rank) if low_rank else None

    def project(self, x: torch.Tensor, step: Step) -> torch.Tensor:
        rows, out = len(x), x.new_empty(len(x), self.outputs)
        x = x[:, : self._inputs].bfloat16().contiguous()
        # Without adapters the same code runs, with no ranks: these two are never read.
        low, up, rank_blocks = x, x, 0
        if self._low_rank and step.any_adapter:
            down, scales, up = self._low_rank.down, self._low_rank.scales, self._low_rank.up
            low, rank_blocks = x.new_empty(rows, scales.shape[1]), scales.shape[1] // _RANKS.value
            _shrink[tiles.count(rows, _SHRINK_ROWS), rank_blocks](
                *(x, down, scales, step.adapters, low),
                *(rows, self._inputs, rank_blocks, _SHRINK_ROWS, _SHRINK_INPUTS),
                **tiles.UNFUSED,
            )
        _project[tiles.count(rows, _ROWS), len(self._panels)](
            *(x, self._panels, low, up, step.adapters, out),
            *(rows, self._inputs, self.outputs, rank_blocks, _ROWS, _OUTPUTS, _INPUTS),
            **tiles.UNFUSED,
        )
        return out


def _in_whole_blocks(low_rank: LowRank) -> LowRank:
    extra, pad = -low_rank.scales.shape[1] % _RANKS.value, torch.nn.functional.pad
    return LowRank(
        pad(low_rank.down, (0, 0, 0, extra)), pad(low_rank.scales, (0, extra)), pad(low_rank.up, (0, extra))
    )
