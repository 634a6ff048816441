"""What the invariant engine needs from a device.

Every result must depend only on its own token and that token's sequence: never on the other rows, or on
where a sequence was cut into chunks. Activations are contiguous float32 [tokens, width], and may have
padding columns at the right. Weights, the inputs of matrix products, and cached keys and values are bf16.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from attrs import frozen
from numpy.typing import NDArray

Indices = NDArray[np.int64]

PAGE = 64
NO_ADAPTER = -1


@frozen(kw_only=True)
class Batch:
    """One step. Its tokens lie in one row, chunk after chunk, with the chunks of an adapter together.

    By token: `tokens`, `positions`, and `slots` (page * PAGE + place). By chunk: `first_rows`, `counts`,
    `adapters`, `states` (its slot of recurrent state) and `tables` (its sequence's pages, in order).
    """

    tokens: Indices
    positions: Indices
    slots: Indices
    first_rows: Indices
    counts: Indices
    adapters: Indices
    states: Indices
    tables: Indices


@frozen
class LowRank:
    """By adapter: `down` [rank, inputs] and `up` [outputs, rank] in bf16, and `scales` [rank] in float32."""

    down: torch.Tensor
    scales: torch.Tensor
    up: torch.Tensor


@frozen
class Norm:
    """x / sqrt(mean(x**2) + epsilon) * weight, for each row."""

    weight: torch.Tensor
    epsilon: float


@frozen
class Gate:
    """g * sigmoid(linear * g + cubic * g**3) * u, where a row is all of g, then all of u."""

    linear: float
    cubic: float


@frozen(kw_only=True)
class AttentionShape:
    """A layer's input is queries, keys and values side by side. If `gated`, a gate follows each query head.

    Query and key heads are normalised if there are `norms` [2, size], and then rotated. A token sees the
    last `window` positions, its own included. The output is multiplied by the sigmoid of its gate.
    """

    heads: int
    key_heads: int
    size: int
    scale: float
    window: int | None
    gated: bool
    norms: torch.Tensor | None
    epsilon: float


@frozen(kw_only=True)
class DeltaShape:
    """A gated-delta layer, whose input is queries, keys, values, z, b and a side by side.

    `taps` [width, channels] is the causal convolution over the first three. `decay_rates` is exp(A_log).
    """

    key_heads: int
    value_heads: int
    key_size: int
    value_size: int
    taps: torch.Tensor
    decay_rates: torch.Tensor
    time_bias: torch.Tensor
    norm: torch.Tensor
    epsilon: float


@frozen
class Choices:
    """By row. A token that is not negative is forced. Otherwise a temperature of 0 takes the first largest
    logit, and any other takes the token at which the cumulative probability passes `uniforms`."""

    tokens: Indices
    temperatures: NDArray[np.float64]
    uniforms: NDArray[np.float64]


class Matrix(Protocol):
    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        """bf16(x) @ W.T, and for a row with an adapter, + bf16(scales * bf16(x) @ down.T) @ up.T."""

    def rows(self, tokens: torch.Tensor) -> torch.Tensor:
        """Rows of W, so that tied embeddings are not held twice."""


class Memory(Protocol):
    """What one layer keeps between steps: pages of keys and values, or slots of recurrent state."""

    unit_bytes: int

    def allocate(self, units: int) -> Sequence[Any]:
        """Returns its arrays, each with one row for each unit."""


class Attention(Memory, Protocol):
    def __call__(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        """`cos` and `sin` [tokens, n] rotate element i of a head with element i + n, for i below n."""


class Delta(Memory, Protocol):
    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        """A chunk that starts at position 0 starts from a zero state."""


class Kernels(Protocol):
    device: torch.device
    batch_size: int
    step_tokens: int

    def cache_bytes(self) -> int:
        """The default size of the cache, once the weights are loaded."""

    def begin(self, batch: Batch) -> None:
        """All calls until the next `begin` belong to this batch."""

    def matrix(
        self, weights: Sequence[torch.Tensor], low_rank: LowRank | None, entry: Norm | Gate | None = None
    ) -> Matrix:
        """W is the `weights`, each [outputs, inputs], one below another. x goes through `entry` first."""

    def attention(self, shape: AttentionShape) -> Attention: ...

    def delta(self, shape: DeltaShape) -> Delta: ...

    def rms_norm(self, x: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor: ...

    def choose(
        self, logits: torch.Tensor, vocabulary: int, choices: Choices
    ) -> tuple[Indices, NDArray[np.float32]]:
        """Each row's token, and two log-probabilities at temperature 1: the token's, and the largest."""
