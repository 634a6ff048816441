"""Stand-ins for the layers of a transformers model. Activations are float32 [tokens, width] between them.

They define `__call__`, which skips torch's hook machinery: a step of one token makes hundreds of calls.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch

from pibench.engine.invariant.lora import Lora
from pibench.engine.kernels import Attention, Delta, Gate, Kernels, LowRank, Norm

_GELU = 2 * math.sqrt(2 / math.pi)
ACTIVATIONS = {"silu": Gate(1.0, 0.0), "gelu_pytorch_tanh": Gate(_GELU, 0.044715 * _GELU)}


class Projection:
    """Linear layers that share an input, as one product. `loras[adapter][layer]` may be None."""

    def __init__(
        self,
        kernels: Kernels,
        layers: Sequence[Any],
        loras: Sequence[Sequence[Lora | None]] = (),
        entry: Norm | Gate | None = None,
    ) -> None:
        self.edges = [0, *accumulate(len(layer.weight) for layer in layers)]
        low_rank = self._stack(loras, layers[0].weight.shape[1], kernels.device)
        self.matrix = kernels.matrix([layer.weight for layer in layers], low_rank, entry)
        biased = getattr(layers[0], "bias", None) is not None
        self._bias = torch.cat([layer.bias for layer in layers]).float() if biased else None

    def _stack(
        self, loras: Sequence[Sequence[Lora | None]], inputs: int, device: torch.device
    ) -> LowRank | None:
        """An adapter's A matrices one below another, and its B matrices along a diagonal of zeros."""
        rank = max((sum(len(lora.down) for lora in own if lora) for own in loras), default=0)
        if not rank:
            return None
        down = torch.zeros(len(loras), rank, inputs, dtype=torch.bfloat16)
        up = torch.zeros(len(loras), self.edges[-1], rank, dtype=torch.bfloat16)
        scales = torch.zeros(len(loras), rank, dtype=torch.float32)
        for adapter, own in enumerate(loras):
            at = 0
            for layer, lora in enumerate(own):
                if lora:
                    ranks = slice(at, at := at + len(lora.down))
                    down[adapter, ranks], scales[adapter, ranks] = lora.down, lora.scale
                    up[adapter, self.edges[layer] : self.edges[layer + 1], ranks] = lora.up
        return LowRank(down.to(device), scales.to(device), up.to(device))

    def padded(self, x: torch.Tensor) -> torch.Tensor:
        out = self.matrix(x)
        if self._bias is not None:
            out[:, : self.edges[-1]] += self._bias
        return out

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        out = self.padded(x)
        return out if out.shape[1] == self.edges[-1] else out[:, : self.edges[-1]].contiguous()


class SelfAttention(torch.nn.Module):
    def __init__(self, into: Projection, attention: Attention, out: Projection) -> None:
        super().__init__()
        self._into, self.memory, self._out = into, attention, out

    def __call__(
        self, hidden_states: torch.Tensor, position_embeddings: Any, **_: Any
    ) -> tuple[torch.Tensor, None]:
        return self._out(self.memory(self._into.padded(hidden_states), *position_embeddings)), None


class GatedDelta(torch.nn.Module):
    def __init__(self, into: Projection, delta: Delta, out: Projection) -> None:
        super().__init__()
        self._into, self.memory, self._out = into, delta, out

    def __call__(self, hidden_states: torch.Tensor, **_: Any) -> torch.Tensor:
        return self._out(self.memory(self._into.padded(hidden_states)))


class GatedMlp(torch.nn.Module):
    def __init__(self, gate_and_up: Projection, down: Projection) -> None:
        super().__init__()
        self._gate_and_up, self._down = gate_and_up, down

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return self._down(self._gate_and_up.padded(x))


class Absorbed(torch.nn.Module):
    """In place of a norm that the next product applies itself."""

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return x


class RmsNorm(torch.nn.Module):
    def __init__(self, kernels: Kernels, weight: torch.Tensor, epsilon: float) -> None:
        super().__init__()
        self._kernels, self._weight, self._epsilon = kernels, weight, epsilon

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return self._kernels.rms_norm(x, self._weight, self._epsilon)


class Embedding(torch.nn.Module):
    def __init__(self, table: Projection, scale: float) -> None:
        super().__init__()
        self._table, self._scale = table, scale

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._table.matrix.rows(tokens[0]) * self._scale
