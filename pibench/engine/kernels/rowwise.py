"""Kernels that work on each row alone.

A sum over a row gives element i to lane i mod 16, in rising order, and then folds the lanes with `total`.
"""

import numpy as np
from numba import prange

from pibench.engine.kernels.functions import LOG2_E, exp2, log
from pibench.engine.kernels.lanes import LANES, at_least, fma, largest, load, splat, store, total
from pibench.engine.kernels.target import Floats, Indices, inner, kernel, parallel_kernel


@kernel
def rms_norm(x: Floats, weight: Floats, epsilon: float) -> Floats:
    rows, width = x.shape
    out = np.empty_like(x)
    for start in range(0, rows * width, width):
        squares = splat(0)
        for at in range(start, start + width, LANES):
            squares = fma(load(x, at), load(x, at), squares)
        scale = 1 / np.sqrt(np.float64(total(squares)) / width + epsilon)
        for at in range(0, width, LANES):
            store(out, start + at, load(x, start + at) * scale * load(weight, at))
    return out


@parallel_kernel
def swiglu(x: Floats, width: int) -> Floats:
    """silu(gate) * up, where each row holds `width` of gate and then `width` of up."""
    rows, stride = x.shape
    out = np.empty((rows, width), np.float32)
    for row in prange(rows):
        for at in range(0, width, LANES):
            gate, up = load(x, row * stride + at), load(x, row * stride + width + at)
            store(out, row * width + at, gate / (exp2(gate * -LOG2_E) + 1) * up)
    return out


@inner
def masked_peak(x: Floats, row: int, length: int) -> float:
    """The largest of a row's first `length` values. Fills the rest of their last 16 with minus infinity."""
    for at in range(length, (length + LANES - 1) // LANES * LANES):
        x[row, at] = -np.inf
    peaks = splat(-np.inf)
    for at in range(0, length, LANES):
        peaks = at_least(peaks, load(x, row * x.shape[1] + at))
    peak: float = largest(peaks)
    return peak


@parallel_kernel
def choose(logits: Floats, vocabulary: int, tokens: Indices) -> Floats:
    """Where `tokens` is negative, put the first largest logit's index there.

    Returns two log-probabilities a row: the token's, and the largest.
    """
    logprobs = np.empty((len(logits), 2), np.float32)
    for row in prange(len(logits)):
        peak = masked_peak(logits, row, vocabulary)
        weights = splat(0)
        for at in range(0, vocabulary, LANES):
            weights = weights + exp2((load(logits, row * logits.shape[1] + at) - peak) * LOG2_E)
        if tokens[row] < 0:
            best = 0
            while best < vocabulary - 1 and logits[row, best] != peak:
                best += 1
            tokens[row] = best
        log_total = log(np.float64(total(weights)))
        logprobs[row, 0] = np.float64(logits[row, tokens[row]]) - peak - log_total
        logprobs[row, 1] = 0.0 - log_total
    return logprobs
