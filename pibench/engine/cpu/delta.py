"""Gated-delta layers, in float32. Tokens are taken in order, and sums run over rising key elements."""

import numpy as np
from numba import prange

from pibench.engine.cpu.functions import LOG2_E, exp2, log
from pibench.engine.cpu.lanes import LANES, fma, largest, load, splat, store
from pibench.engine.cpu.rowwise import normalise, sum_of_squares
from pibench.engine.cpu.target import Floats, inner, parallel_kernel
from pibench.engine.kernels import Indices

_UNIT_LENGTH_EPSILON = 1e-6
# Above this, softplus is its argument to within float32.
_SOFTPLUS_LINEAR = 20.0


@parallel_kernel
def convolve(x: Floats, taps: Floats, chunks: Indices, history: Floats) -> Floats:
    """silu of the causal convolution, oldest tap first. `history` [slots, taps - 1, channels] is kept up.

    Each of `chunks` is (first token, tokens, the first one's position, slot).
    """
    past, channels = len(taps) - 1, taps.shape[1]
    out = np.empty((len(x), channels), np.float32)
    for work in prange(len(chunks) * (channels // LANES)):
        chunk, strip = divmod(np.int64(work), channels // LANES)
        first, count, at = chunks[chunk, 0], chunks[chunk, 1], strip * LANES
        kept = chunks[chunk, 3] * past * channels + at
        if chunks[chunk, 2] == 0:
            for tap in range(past):
                store(history, kept + tap * channels, splat(0))
        for token in range(first, first + count):
            mixed = splat(0)
            for tap in range(past + 1):
                value = (
                    load(history, kept + tap * channels) if tap < past else load(x, token * x.shape[1] + at)
                )
                mixed = fma(value, load(taps, tap * channels + at), mixed)
                if tap:
                    store(history, kept + (tap - 1) * channels, value)
            store(out, token * channels + at, mixed / (exp2(mixed * -LOG2_E) + 1))
    return out


@inner
def _exp(x: float) -> float:
    return np.float64(largest(exp2(splat(x * LOG2_E))))


@inner
def _update(state: Floats, q: Floats, k: Floats, v: Floats, decay: float, beta: float, out: Floats) -> None:
    """state = decay * state + outer(k, beta * (v - k @ (decay * state))), and out = q @ state."""
    size = len(v)
    k_scale = 1 / np.sqrt(sum_of_squares(k, 0, len(k)) + _UNIT_LENGTH_EPSILON)
    q_scale = 1 / np.sqrt((sum_of_squares(q, 0, len(q)) + _UNIT_LENGTH_EPSILON) * len(q))
    for at in range(0, size, LANES):
        recalled = splat(0)
        for row in range(len(k)):
            recalled = fma(load(state, row * size + at), k[row], recalled)
        change = (load(v, at) - recalled * (decay * k_scale)) * (beta * k_scale)
        read = splat(0)
        for row in range(len(k)):
            updated = fma(change, k[row], load(state, row * size + at) * decay)
            store(state, row * size + at, updated)
            read = fma(updated, q[row], read)
        store(out, at, read * q_scale)


@parallel_kernel
def recur(
    x: Floats,
    qkv: Floats,
    decay_rates: Floats,
    time_bias: Floats,
    norm: Floats,
    epsilon: float,
    chunks: Indices,
    states: Floats,
) -> Floats:
    """The delta rule on the convolved `qkv`, then the norm and its gate. z, b and a are read from `x`."""
    _, heads, key_size, size = states.shape
    key_width = (qkv.shape[1] - heads * size) // 2
    group, z_start = heads // (key_width // key_size), qkv.shape[1]
    out = np.empty((len(x), heads, size), np.float32)
    for work in prange(len(chunks) * heads):
        head, chunk = divmod(np.int64(work), len(chunks))
        state, q_start, v_start = (
            states[chunks[chunk, 3], head],
            head // group * key_size,
            2 * key_width + head * size,
        )
        if chunks[chunk, 2] == 0:
            for at in range(0, key_size * size, LANES):
                store(state, at, splat(0))
        for token in range(chunks[chunk, 0], chunks[chunk, 0] + chunks[chunk, 1]):
            b, a = x[token, z_start + heads * size + head], x[token, z_start + heads * size + heads + head]
            time = np.float64(a) + time_bias[head]
            decay = _exp(-decay_rates[head] * (time if time > _SOFTPLUS_LINEAR else log(1 + _exp(time))))
            q = qkv[token, q_start : q_start + key_size]
            k = qkv[token, key_width + q_start : key_width + q_start + key_size]
            result = out[token, head]
            _update(state, q, k, qkv[token, v_start : v_start + size], decay, 1 / (1 + _exp(-b)), result)
            normalise(result, 0, size, norm, 0, epsilon, result, 0)
            for at in range(0, size, LANES):
                z = load(x, token * x.shape[1] + z_start + head * size + at)
                store(result, at, load(result, at) * (z / (exp2(z * -LOG2_E) + 1)))
    return out.reshape(len(x), heads * size)
