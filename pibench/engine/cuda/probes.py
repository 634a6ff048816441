"""Each kernel on seeded inputs for three sequences, beside what it should give."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate

import numpy as np
import torch
from attrs import frozen

from pibench.engine.cuda import oracles, rowwise
from pibench.engine.kernels import (
    NO_ADAPTER,
    AttentionShape,
    Choices,
    DeltaShape,
    Indices,
    Kernels,
    LowRank,
)

# The sequences lie one after another. The longest passes a page, a tile of rows and the window.
LENGTHS, ADAPTERS = (3, 5, 72), (NO_ADAPTER, 0, 1)
PAGES_EACH = 2
ROWS = [range(stop - length, stop) for length, stop in zip(LENGTHS, accumulate(LENGTHS), strict=True)]
_TOKENS = sum(LENGTHS)
# Shares of a row's largest value. Where bf16 comes in between, a rounding may fall the other way.
_FLOAT32, _BF16 = 1e-4, 2**-7
_EPSILON = 1e-2


@frozen
class Probe:
    """`run` takes the rows of the step that has begun."""

    run: Callable[[Indices], torch.Tensor]
    expected: torch.Tensor
    tolerance: float


def _normal(kernels: Kernels) -> Callable[..., torch.Tensor]:
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=generator).to(kernels.device)


def matrix(kernels: Kernels, inputs: int = 272, outputs: tuple[int, ...] = (70, 3), rank: int = 20) -> Probe:
    draw = _normal(kernels)
    x, parts = draw(_TOKENS, inputs), [draw(count, inputs).bfloat16() for count in outputs]
    low_rank = LowRank(
        draw(2, rank, inputs).bfloat16(), draw(2, rank) / rank, draw(2, sum(outputs), rank).bfloat16()
    )
    layer = kernels.matrix(parts, low_rank)
    expected = [
        oracles.product(x[rows], torch.cat(parts), low_rank, adapter)
        for rows, adapter in zip(ROWS, ADAPTERS, strict=True)
    ]
    return Probe(lambda rows: layer(x[rows]), torch.cat(expected), _BF16 / 2)


def norm(kernels: Kernels, width: int = 5376) -> Probe:
    draw = _normal(kernels)
    x, weight = draw(_TOKENS, width), draw(width)
    expected = oracles.rms_norm(x, weight, _EPSILON)
    return Probe(lambda rows: kernels.rms_norm(x[rows], weight, _EPSILON), expected, _FLOAT32)


def gating(kernels: Kernels, width: int = 1040) -> Probe:
    x, curve = 3 * _normal(kernels)(_TOKENS, 2 * width), (1.6, 0.07)
    return Probe(lambda rows: rowwise.gated(x[rows], width, *curve), oracles.gated(x, *curve), _FLOAT32)


def attention(
    kernels: Kernels,
    heads: tuple[int, int],
    size: int,
    rotated: int,
    window: int | None = None,
    gated: bool = False,
    normed: bool = True,
) -> Probe:
    draw = _normal(kernels)
    shape = AttentionShape(
        heads=heads[0],
        key_heads=heads[1],
        size=size,
        scale=size**-0.5,
        window=window,
        gated=gated,
        norms=1 + draw(2, size) / 4 if normed else None,
        epsilon=_EPSILON,
    )
    x, angles = draw(_TOKENS, (heads[0] * (1 + gated) + 2 * heads[1]) * size), draw(_TOKENS, rotated // 2)
    cos, sin, layer = angles.cos(), angles.sin(), kernels.attention(shape)
    layer.allocate(len(LENGTHS) * PAGES_EACH)
    expected = torch.cat([oracles.attention(shape, x[rows], cos[rows], sin[rows]) for rows in ROWS])
    return Probe(lambda rows: layer(x[rows], cos[rows], sin[rows]), expected, _BF16)


def delta(kernels: Kernels, heads: tuple[int, int] = (1, 2), sizes: tuple[int, int] = (128, 128)) -> Probe:
    """Both pairs are for keys and then for values."""
    draw, value_width = _normal(kernels), heads[1] * sizes[1]
    channels = 2 * heads[0] * sizes[0] + value_width
    shape = DeltaShape(
        key_heads=heads[0],
        value_heads=heads[1],
        key_size=sizes[0],
        value_size=sizes[1],
        taps=draw(4, channels),
        decay_rates=draw(heads[1]).exp() / 8,
        time_bias=draw(heads[1]),
        norm=draw(sizes[1]),
        epsilon=_EPSILON,
    )
    x, layer = draw(_TOKENS, channels + value_width + 2 * heads[1]), kernels.delta(shape)
    layer.allocate(len(LENGTHS))
    expected = torch.cat([oracles.delta(shape, x[rows]) for rows in ROWS])
    return Probe(lambda rows: layer(x[rows]), expected, _FLOAT32)


def choice(kernels: Kernels, vocabulary: int = 2100) -> Probe:
    """Rows are in turn greedy, forced, greedy and sampled. The logits are whole numbers, so many tie."""
    logits, number = (2 * _normal(kernels)(_TOKENS, vocabulary + 4)).round(), np.arange(_TOKENS)
    tokens, temperatures = np.where(number % 4 == 1, number, -1), np.where(number % 2, 1.5, 0.0)
    uniforms = (number + 0.5) / _TOKENS
    expected = [
        oracles.choose(logits[row, :vocabulary], tokens[row], temperatures[row], uniforms[row])
        for row in number
    ]

    def run(rows: Indices) -> torch.Tensor:
        choices = Choices(tokens[rows], temperatures[rows], uniforms[rows])
        return torch.from_numpy(np.column_stack(kernels.choose(logits[rows], vocabulary, choices)))

    # Here a row's largest value is its token, which must be exact.
    return Probe(run, torch.tensor(expected, dtype=torch.float64), 0.1 / vocabulary)


AT_START_UP: dict[str, Callable[[Kernels], Probe]] = {
    "matrix product": matrix,
    "norm": norm,
    "gating": gating,
    "attention in a window": partial(attention, heads=(4, 2), size=128, rotated=128, window=5),
    "gated attention": partial(attention, heads=(6, 1), size=256, rotated=64, gated=True),
    "gated delta": delta,
    "choice of token": choice,
}
