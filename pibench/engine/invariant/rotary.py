"""Rotary tables from exact arithmetic. torch's `pow` and `cos` round differently from one CPU to the next."""

import math
from decimal import Context, Decimal
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

_TAYLOR_TERMS = 14
_TURN = 2 * math.pi


def frequencies(parameters: dict[str, Any], size: int) -> NDArray[np.float32]:
    exact, theta = Context(prec=30), Decimal(parameters["rope_theta"])
    plain = np.array([float(exact.power(theta, exact.divide(-index, size))) for index in range(0, size, 2)])
    if parameters["rope_type"] == "linear":
        plain /= parameters["factor"]
    if parameters["rope_type"] == "llama3":
        turns = plain * parameters["original_max_position_embeddings"] / _TURN
        low, high = parameters["low_freq_factor"], parameters["high_freq_factor"]
        kept = np.clip((turns - low) / (high - low), 0, 1)
        plain = (1 - kept) * plain / parameters["factor"] + kept * plain
    return plain.astype(np.float32)


def cos_and_sin(angles: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    reduced = angles - np.rint(angles / _TURN) * _TURN
    cos, sin = np.ones_like(reduced), np.ones_like(reduced)
    for term in range(2 * _TAYLOR_TERMS, 0, -2):
        cos = 1 - cos * reduced * reduced / (term * (term - 1))
        sin = 1 - sin * reduced * reduced / (term * (term + 1))
    return cos, sin * reduced


class Rotary(torch.nn.Module):
    """Its table grows with the longest sequence seen."""

    def __init__(self, parameters: dict[str, Any], size: int) -> None:
        super().__init__()
        self._frequencies = frequencies(parameters, size)
        self._table = torch.empty(2, 0, size)

    def forward(self, x: torch.Tensor, position_ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if (last := int(position_ids.max())) >= self._table.shape[1]:
            # The angle is rounded to float32, as it was in training.
            angles = np.arange(2 * (last + 1), dtype=np.float32)[:, None] * self._frequencies
            halves = np.stack(cos_and_sin(angles.astype(np.float64))).astype(np.float32)
            self._table = torch.from_numpy(np.tile(halves, 2))
        cos, sin = self._table[:, position_ids]
        return cos, sin
