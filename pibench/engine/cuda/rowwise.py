# mypy: allow-untyped-decorators
"""Kernels that work on each row alone. A row is always summed by one program, in one fixed tree."""

import torch
import triton
import triton.language as tl

from pibench.engine.cuda import tiles
from pibench.engine.kernels import Choices

_GATED_COLUMNS = 1024
_LOGITS = 2048
_LARGEST_FACTOR = tl.constexpr(1e30)


@triton.jit(do_not_specialize=["rows"])
def _rms_norm(
    x: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    rows: int,
    stride: int,
    width: int,
    epsilon: float,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    row, at = tiles.own_rows(ROWS), tl.arange(0, WIDTH)[None, :]
    live = (row < rows) & (at < width)
    values = tl.load(x + row * stride + at, live, 0.0)
    normalised = values * tiles.inverse_rms(values, width, epsilon)
    tl.store(out + row * width + at, normalised * tl.load(weight + at, at < width, 0.0), live)


def rms_norm(x: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
    (rows, stride), width = x.shape, len(weight)
    out, height = x.new_empty(rows, width), tiles.rows_per_tile(width)
    _rms_norm[(tiles.count(rows, height),)](
        x, weight, out, rows, stride, width, epsilon, height, tiles.padded(width), **tiles.UNFUSED
    )
    return out


@triton.jit(do_not_specialize=["rows"])
def _gated(
    x: tl.tensor,
    out: tl.tensor,
    rows: int,
    stride: int,
    width: int,
    linear: float,
    cubic: float,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row, at = tiles.own_rows(ROWS), tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    live = (row < rows) & (at < width)
    gate, up = tl.load(x + row * stride + at, live, 0.0), tl.load(x + row * stride + width + at, live, 0.0)
    tl.store(out + row * width + at, gate * tiles.sigmoid(gate * (gate * gate * cubic + linear)) * up, live)


def gated(x: torch.Tensor, width: int, linear: float, cubic: float) -> torch.Tensor:
    (rows, stride), columns = x.shape, min(tiles.padded(width), _GATED_COLUMNS)
    out, height = x.new_empty(rows, width), tiles.rows_per_tile(columns)
    _gated[tiles.count(rows, height), tiles.count(width, columns)](
        x, out, rows, stride, width, linear, cubic, height, columns, **tiles.UNFUSED
    )
    return out


@triton.jit
def _logits(row: tl.tensor, token: tl.tensor, vocabulary: tl.tensor) -> tl.tensor:
    return tl.load(row + token, token < vocabulary, -float("inf"))


@triton.jit
def _sample(
    row: tl.tensor,
    vocabulary: tl.tensor,
    peak: tl.tensor,
    temperature: tl.tensor,
    uniform: tl.tensor,
    LOGITS: tl.constexpr,
) -> tl.tensor:
    """The weights are added in float64, block after block. A token of weight zero is never taken."""
    at = tl.arange(0, LOGITS)
    factor = tl.minimum((1 / temperature).to(tl.float32) * tiles.LOG2_E, _LARGEST_FACTOR)
    everything = tl.zeros((), tl.float64)
    for first in range(0, vocabulary, LOGITS):
        everything += tl.sum(tl.exp2((_logits(row, at + first, vocabulary) - peak) * factor).to(tl.float64))
    so_far, passing, last = tl.zeros((), tl.float64), vocabulary, tl.zeros((), tl.int32)
    for first in range(0, vocabulary, LOGITS):
        weights = tl.exp2((_logits(row, at + first, vocabulary) - peak) * factor).to(tl.float64)
        passed = (so_far + tl.cumsum(weights) > uniform * everything) & (weights > 0)
        passing = tl.minimum(passing, tl.min(tl.where(passed, at + first, vocabulary)))
        last = tl.maximum(last, tl.max(tl.where(weights > 0, at + first, 0)))
        so_far += tl.sum(weights)
    return tl.minimum(passing, last)


@triton.jit(do_not_specialize=["stride", "vocabulary"])
def _choose(
    logits: tl.tensor,
    tokens: tl.tensor,
    temperatures: tl.tensor,
    uniforms: tl.tensor,
    logprobs: tl.tensor,
    stride: int,
    vocabulary: int,
    LOGITS: tl.constexpr,
) -> None:
    number, at = tl.program_id(0).to(tl.int64), tl.arange(0, LOGITS)
    row, peaks = logits + number * stride, tl.full((LOGITS,), -float("inf"), tl.float32)
    for first in range(0, vocabulary, LOGITS):
        peaks = tl.maximum(peaks, _logits(row, at + first, vocabulary))
    # With NaN nothing equals the peak. The token must be a real one even then; its log-probability is NaN.
    peak, sums, best = tl.max(peaks), tl.zeros((LOGITS,), tl.float32), at * 0 + vocabulary - 1
    for first in range(0, vocabulary, LOGITS):
        some = _logits(row, at + first, vocabulary)
        sums += tl.exp2((some - peak) * tiles.LOG2_E)
        best = tl.where(some == peak, tl.minimum(best, at + first), best)
    token, temperature = tl.load(tokens + number).to(tl.int32), tl.load(temperatures + number)
    if token < 0:
        if temperature > 0:
            token = _sample(row, vocabulary, peak, temperature, tl.load(uniforms + number), LOGITS)
        else:
            token = tl.min(best)
    log_total = tl.log(tl.sum(sums))
    # Every thread has read the wish before one of them writes the token over it.
    tl.debug_barrier()
    tl.store(tokens + number, token)
    tl.store(logprobs + number * 2, tl.load(row + token) - peak - log_total)
    tl.store(logprobs + number * 2 + 1, 0.0 - log_total)


def choose(logits: torch.Tensor, vocabulary: int, choices: Choices) -> tuple[torch.Tensor, torch.Tensor]:
    tokens = torch.tensor(choices.tokens, dtype=torch.int64, device=logits.device)
    temperatures, uniforms = (
        torch.tensor(column, dtype=torch.float64, device=logits.device)
        for column in (choices.temperatures, choices.uniforms)
    )
    (rows, stride), logprobs = logits.shape, logits.new_empty(len(logits), 2)
    _choose[(rows,)](
        logits, tokens, temperatures, uniforms, logprobs, stride, vocabulary, _LOGITS, **tiles.UNFUSED
    )
    return tokens, logprobs
