# mypy: allow-untyped-decorators
"""Gated-delta layers. One program takes one head's tokens in order, and its state is float32 throughout,
so saving it at the end of a chunk and taking it up again changes no bit."""

import torch
import triton
import triton.language as tl

from pibench.engine.cuda import tiles
from pibench.engine.cuda.step import Step
from pibench.engine.kernels import DeltaShape

_CHANNELS = 256
_TOKENS = 8
_UNIT_LENGTH_EPSILON = tl.constexpr(1e-6)
# Above this, softplus is its argument to within float32.
_SOFTPLUS_LINEAR = tl.constexpr(20.0)


@triton.jit
def _inputs(
    x: tl.tensor,
    history: tl.tensor,
    chunk: tl.tensor,
    offset: tl.tensor,
    channel: tl.tensor,
    live: tl.tensor,
    stride: tl.tensor,
    channels: tl.tensor,
    PAST: tl.constexpr,
) -> tl.tensor:
    """The inputs at `offset` from a chunk's first token: from `x`, or its history, or zero before that."""
    here = tl.load(x + (tl.load(chunk) + offset) * stride + channel, live & (offset >= 0), 0.0)
    remembered = history + (tl.load(chunk + 3) * PAST + PAST + offset) * channels + channel
    earlier = tl.load(remembered, live & (offset < 0) & (tl.load(chunk + 2) + offset >= 0), 0.0)
    return tl.where(offset >= 0, here, earlier)


@triton.jit(do_not_specialize=["tokens"])
def _convolve(
    x: tl.tensor,
    taps: tl.tensor,
    history: tl.tensor,
    chunks: tl.tensor,
    owners: tl.tensor,
    out: tl.tensor,
    tokens: int,
    stride: int,
    channels: int,
    PAST: tl.constexpr,
    TOKENS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """silu of the causal convolution, oldest tap first."""
    token, channel = tiles.own_rows(TOKENS), tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    live = (token < tokens) & (channel < channels)
    chunk = chunks + tl.load(owners + token, token < tokens, 0) * 4
    oldest, mixed = token - tl.load(chunk) - PAST, tl.zeros((TOKENS, CHANNELS), tl.float32)
    for tap in tl.static_range(PAST + 1):
        inputs = _inputs(x, history, chunk, oldest + tap, channel, live, stride, channels, PAST)
        mixed += inputs * tl.load(taps + channels * tap + channel, channel < channels, 0.0)
    tl.store(out + token * channels + channel, mixed * tiles.sigmoid(mixed), live)


@triton.jit
def _keep_history(
    x: tl.tensor,
    history: tl.tensor,
    chunks: tl.tensor,
    stride: int,
    channels: int,
    PAST: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    chunk, tap = chunks + tl.program_id(0) * 4, tl.arange(0, ROWS)[:, None]
    channel = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    live = (tap < PAST) & (channel < channels)
    last = _inputs(x, history, chunk, tl.load(chunk + 1) - PAST + tap, channel, live, stride, channels, PAST)
    # A short chunk shifts the history in place, so all of it is read before any is written.
    tl.debug_barrier()
    tl.store(history + (tl.load(chunk + 3) * PAST + tap) * channels + channel, last, live)


def convolve(shape: DeltaShape, x: torch.Tensor, history: torch.Tensor, step: Step) -> torch.Tensor:
    """`history` [slots, taps - 1, channels] is kept up."""
    (tokens, stride), (_, past, channels) = x.shape, history.shape
    out, strips = x.new_empty(tokens, channels), tiles.count(channels, _CHANNELS)
    _convolve[tiles.count(tokens, _TOKENS), strips](
        *(x, shape.taps, history, step.chunks, step.owners, out),
        *(tokens, stride, channels, past, _TOKENS, _CHANNELS),
        **tiles.UNFUSED,
    )
    _keep_history[len(step.chunks), strips](
        x, history, step.chunks, stride, channels, past, tiles.padded(past), _CHANNELS, **tiles.UNFUSED
    )
    return out


@triton.jit
def _unit_length(x: tl.tensor) -> tl.tensor:
    return x * tl.rsqrt(tl.sum(x * x, 0) + _UNIT_LENGTH_EPSILON)


@triton.jit
def _recur(
    x: tl.tensor,
    qkv: tl.tensor,
    decay_rates: tl.tensor,
    time_bias: tl.tensor,
    norm: tl.tensor,
    chunks: tl.tensor,
    states: tl.tensor,
    out: tl.tensor,
    stride: int,
    epsilon: float,
    query_scale: float,
    KEY_HEADS: tl.constexpr,
    HEADS: tl.constexpr,
    KEY_SIZE: tl.constexpr,
    SIZE: tl.constexpr,
    KEY_WIDTH: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    """state = decay * state + outer(beta * (v - decay * state @ k), k). Then state @ q, normed and gated."""
    ALL_KEYS: tl.constexpr = KEY_HEADS * KEY_SIZE
    CHANNELS: tl.constexpr = 2 * ALL_KEYS + HEADS * SIZE
    chunk, head = chunks + tl.program_id(0) * 4, tl.program_id(1)
    key, value = tl.arange(0, KEY_WIDTH), tl.arange(0, WIDTH)
    live_keys, live_values = key < KEY_SIZE, value < SIZE
    live = live_values[:, None] & live_keys[None, :]
    kept = states + ((tl.load(chunk + 3) * HEADS + head) * SIZE + value[:, None]) * KEY_SIZE + key[None, :]
    state = tl.load(kept, live & (tl.load(chunk + 2) > 0), 0.0)
    rate, bias = tl.load(decay_rates + head), tl.load(time_bias + head)
    weight = tl.load(norm + value, live_values, 0.0)
    own_keys, own_values = head // (HEADS // KEY_HEADS) * KEY_SIZE + key, head * SIZE + value
    first = tl.load(chunk)
    for done in range(tl.load(chunk + 1)):
        token = first + done
        convolved, zba = qkv + token * CHANNELS, x + token * stride + CHANNELS
        q = _unit_length(tl.load(convolved + own_keys, live_keys, 0.0)) * query_scale
        k = _unit_length(tl.load(convolved + ALL_KEYS + own_keys, live_keys, 0.0))[None, :]
        v = tl.load(convolved + 2 * ALL_KEYS + own_values, live_values, 0.0)
        z, b = tl.load(zba + own_values, live_values, 0.0), zba + HEADS * SIZE + head
        time = tl.load(b + HEADS) + bias
        state *= tl.exp(-rate * tl.where(time > _SOFTPLUS_LINEAR, time, tl.log(tl.exp(time) + 1)))
        state += ((v - tl.sum(state * k, 1)) * tiles.sigmoid(tl.load(b)))[:, None] * k
        read = tl.sum(state * q[None, :], 1)
        read *= tl.rsqrt(tl.sum(read * read, 0) / SIZE + epsilon) * weight
        tl.store(out + token * (HEADS * SIZE) + own_values, read * (z * tiles.sigmoid(z)), live_values)
    tl.store(kept, state, live)


def recur(
    shape: DeltaShape, x: torch.Tensor, qkv: torch.Tensor, states: torch.Tensor, step: Step
) -> torch.Tensor:
    """The delta rule on the convolved `qkv`, with `states` [slots, heads, value size, key size]."""
    out, sizes = x.new_empty(len(x), shape.value_heads * shape.value_size), (shape.key_size, shape.value_size)
    _recur[len(step.chunks), shape.value_heads](
        *(x, qkv, shape.decay_rates, shape.time_bias, shape.norm, step.chunks, states, out),
        *(x.shape[1], shape.epsilon, shape.key_size**-0.5),
        *(shape.key_heads, shape.value_heads, *sizes, *map(tiles.padded, sizes)),
        num_warps=8,
        **tiles.UNFUSED,
    )
    return out
