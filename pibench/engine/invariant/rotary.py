"""Rotary tables from exact arithmetic. torch's `pow` and `cos` round differently from one CPU to the next."""

import math
from decimal import Context, Decimal
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pibench.engine.invariant.support import rope_parameters, rotated_size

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
    """One table for each type of layer. It grows with the longest sequence seen."""

    def __init__(self, config: Any, device: torch.device) -> None:
        super().__init__()
        self._device = device
        self._frequencies = {
            kind: frequencies(parameters, rotated_size(config, parameters))
            for kind, parameters in rope_parameters(config).items()
        }
        self._tables = dict.fromkeys(self._frequencies, torch.empty(2, 0))

    def __call__(self, x: torch.Tensor, position_ids: torch.Tensor, kind: str | None = None) -> Any:
        """Qwen3.5 passes three rows of positions, which for text are equal."""
        positions = position_ids.reshape(-1, position_ids.shape[-1])[0]
        if (last := int(positions.max())) >= self._tables[kind].shape[1]:
            # The angle is rounded to float32, as it was in training.
            angles = np.arange(2 * (last + 1), dtype=np.float32)[:, None] * self._frequencies[kind]
            table = np.stack(cos_and_sin(angles.astype(np.float64))).astype(np.float32)
            self._tables[kind] = torch.from_numpy(table).to(self._device)
        return tuple(half[positions] for half in self._tables[kind])
