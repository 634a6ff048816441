"""Kernels that work on each row alone.

A sum over a row gives element i to lane i mod 16, in rising order, and then folds the lanes with `total`.
"""

from typing import Any

import numpy as np
from numba import prange
from numpy.typing import NDArray

from pibench.engine.cpu.functions import LOG2_E, exp2, log
from pibench.engine.cpu.lanes import LANES, at_least, fma, largest, load, splat, store, total
from pibench.engine.cpu.target import Floats, inner, kernel, parallel_kernel
from pibench.engine.kernels import Indices


@inner
def sum_of_squares(x: Floats, start: int, width: int) -> float:
    squares = splat(0)
    for at in range(start, start + width, LANES):
        squares = fma(load(x, at), load(x, at), squares)
    return np.float64(total(squares))


@inner
def norm_scale(x: Floats, start: int, width: int, epsilon: float) -> float:
    scale: float = 1 / np.sqrt(sum_of_squares(x, start, width) / width + epsilon)
    return scale


@inner
def normalise(
    x: Floats,
    start: int,
    width: int,
    weight: Floats,
    weight_start: int,
    epsilon: float,
    out: Floats,
    out_start: int,
) -> None:
    scale = norm_scale(x, start, width, epsilon)
    for at in range(0, width, LANES):
        store(out, out_start + at, load(x, start + at) * scale * load(weight, weight_start + at))


@kernel
def rms_norm(x: Floats, weight: Floats, epsilon: float) -> Floats:
    out = np.empty((len(x), len(weight)), np.float32)
    for row in range(len(x)):
        normalise(x, row * x.shape[1], len(weight), weight, 0, epsilon, out, row * len(weight))
    return out


@inner
def gate(x: Any, linear: float, cubic: float) -> Any:
    """x * sigmoid(linear * x + cubic * x**3) in each lane."""
    return x / (exp2(x * fma(x * x, -LOG2_E * cubic, -LOG2_E * linear)) + 1)


@inner
def masked_peak(x: Floats, row: int, start: int, stop: int) -> float:
    """The largest of a row's values up to `stop`. Fills the rest of their last 16 with minus infinity."""
    for at in range(stop, (stop + LANES - 1) // LANES * LANES):
        x[row, at] = -np.inf
    peaks = splat(-np.inf)
    for at in range(start, stop, LANES):
        peaks = at_least(peaks, load(x, row * x.shape[1] + at))
    peak: float = largest(peaks)
    return peak


@kernel
def _sample(logits: Floats, vocabulary: int, peak: float, temperature: float, uniform: float) -> int:
    """The weights are added in token order, in float64."""
    weights = np.empty(len(logits), np.float32)
    for at in range(0, vocabulary, LANES):
        store(weights, at, exp2((load(logits, at) - peak) * min(LOG2_E / temperature, 1e30)))
    everything = 0.0
    for token in range(vocabulary):
        everything += weights[token]
    so_far = 0.0
    for token in range(vocabulary):
        so_far += weights[token]
        if so_far > uniform * everything:
            break
    return token


@parallel_kernel
def choose(
    logits: Floats,
    vocabulary: int,
    tokens: Indices,
    temperatures: NDArray[np.float64],
    uniforms: NDArray[np.float64],
) -> Floats:
    """Fill in the tokens that are negative, and return the log-probabilities."""
    logprobs = np.empty((len(logits), 2), np.float32)
    for row in prange(len(logits)):
        peak = masked_peak(logits, row, 0, vocabulary)
        weights = splat(0)
        for at in range(0, vocabulary, LANES):
            weights = weights + exp2((load(logits, row * logits.shape[1] + at) - peak) * LOG2_E)
        if tokens[row] < 0 and temperatures[row] > 0:
            tokens[row] = _sample(logits[row], vocabulary, peak, temperatures[row], uniforms[row])
        elif tokens[row] < 0:
            best = 0
            while best < vocabulary - 1 and logits[row, best] != peak:
                best += 1
            tokens[row] = best
        log_total = log(np.float64(total(weights)))
        logprobs[row, 0] = np.float64(logits[row, tokens[row]]) - peak - log_total
        logprobs[row, 1] = 0.0 - log_total
    return logprobs
