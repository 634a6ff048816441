"""Stand-ins for the layers of a transformers model. Activations are float32 between them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from attrs import define, field
from numpy.typing import NDArray

from pibench.engine.invariant.batch import Batch
from pibench.engine.invariant.lora import Lora
from pibench.engine.kernels import product, rowwise
from pibench.engine.kernels.target import PANEL, Floats, Indices, Operands, Pairs

NO_SPANS: Indices = np.zeros((0, 3), np.int64)


@define
class Context:
    """What the layers need to know and transformers does not pass to them."""

    path: Operands
    threads: int
    batch: Batch = field(init=False)


def bits_of(tensor: torch.Tensor) -> NDArray[np.uint16]:
    return tensor.contiguous().view(torch.uint16).numpy()


def rows_of(x: torch.Tensor) -> Floats:
    return np.ascontiguousarray(x.numpy().reshape(-1, x.shape[-1]))


class Projection:
    """Linear layers that share an input, as one product. `loras[adapter][layer]` may be None."""

    def __init__(
        self, context: Context, layers: Sequence[torch.nn.Linear], loras: Sequence[Sequence[Lora | None]] = ()
    ) -> None:
        self._context = context
        self.edges = [0, *accumulate(layer.out_features for layer in layers)]
        weights = [layer.weight for layer in layers]
        self.weights = product.pack(bits_of(torch.cat(weights) if len(weights) > 1 else weights[0]))
        self._bias = (
            None if layers[0].bias is None else torch.cat([one.bias for one in layers]).float().numpy()
        )
        self._rank = max((sum(len(lora.down) for lora in own if lora) for own in loras), default=0)
        self._low_rank = self._stack(loras, layers[0].in_features)

    def _stack(self, loras: Sequence[Sequence[Lora | None]], inputs: int) -> product.LowRank:
        """Each adapter's A matrices side by side, and its B matrices along a diagonal."""
        rank = max(self._rank, 1)
        down = torch.zeros(len(loras) or 1, rank, inputs, dtype=torch.bfloat16)
        up = torch.zeros(len(down), self.edges[-1], rank, dtype=torch.bfloat16)
        scales = np.zeros((len(down), -(-rank // PANEL) * PANEL), np.float32)
        for adapter, own in enumerate(loras):
            at = 0
            for layer, lora in enumerate(own):
                if lora:
                    ranks = slice(at, at := at + len(lora.down))
                    down[adapter, ranks], scales[adapter, ranks] = lora.down, lora.scale
                    up[adapter, self.edges[layer] : self.edges[layer + 1], ranks] = lora.up
        packed_down, packed_up = (
            np.stack([product.pack(bits_of(one)) for one in all_]) for all_ in (down, up)
        )
        return product.LowRank(packed_down, scales, packed_up)

    def __call__(self, x: Floats) -> Floats:
        """The outputs side by side, followed by padding."""
        spans = self._context.batch.spans if self._rank else NO_SPANS
        out = product.project(x, self.weights, *self._low_rank, spans, self._context.path)
        if self._bias is not None:
            out[:, : self.edges[-1]] += self._bias
        return out


class SharedLinear:
    """Serves the layers of one projection. The first one to see an input computes for all of them."""

    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        self._input: torch.Tensor | None = None
        self._parts: dict[int, Floats] = {}

    def part(self, index: int, x: torch.Tensor) -> torch.Tensor:
        if x is not self._input or index not in self._parts:
            out, edges = self._projection(rows_of(x))[None], self._projection.edges
            self._parts = {at: out[..., edges[at] : edges[at + 1]] for at in range(len(edges) - 1)}
        part = self._parts.pop(index)
        self._input = x if self._parts else None
        return torch.from_numpy(part)


class Linear(torch.nn.Module):
    def __init__(self, shared: SharedLinear, index: int) -> None:
        super().__init__()
        self._shared, self._index = shared, index

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return self._shared.part(self._index, x)


class GatedMlp(torch.nn.Module):
    def __init__(self, gate_and_up: Projection, down: Projection) -> None:
        super().__init__()
        self._gate_and_up, self._down = gate_and_up, down

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        hidden = rowwise.swiglu(self._gate_and_up(rows_of(x)), self._gate_and_up.edges[1])
        return torch.from_numpy(self._down(hidden)[None, :, : self._down.edges[-1]])


class RmsNorm(torch.nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self._weight, self._epsilon = stock.weight.float().numpy(), float(stock.variance_epsilon)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(rowwise.rms_norm(rows_of(x), self._weight, self._epsilon).reshape(x.shape))


class Embedding(torch.nn.Module):
    def __init__(self, packed: Pairs) -> None:
        super().__init__()
        self._packed = packed

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(product.unpack_rows(self._packed, tokens[0].numpy())[None])
