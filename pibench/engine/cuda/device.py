"""The kernels of this package, as the engine wants them."""

import gc
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from pibench.engine.cuda import attention, delta, product, rowwise, selftest
from pibench.engine.cuda.step import Step
from pibench.engine.kernels import (
    PAGE,
    AttentionShape,
    Batch,
    Choices,
    DeltaShape,
    Gate,
    Indices,
    LowRank,
    Norm,
)
from pibench.errors import BadInput

_BATCH_SIZE = 64
# For compiled kernels, rotary tables and the allocator's rounding.
_RESERVE_BYTES = 2**30


class CudaKernels:
    """Making them runs the self-test. In Triton's interpreter, `device` is the CPU."""

    step_tokens = 1024

    def __init__(self, batch_size: int | None = None, device: str = "cuda") -> None:
        self.batch_size, self.device = batch_size or _BATCH_SIZE, torch.device(device)
        self._widest = 0
        selftest.require_sound(self)

    def headroom_bytes(self) -> int:
        """Twice the widest product of the longest step: logits, if every token of the step is scored."""
        most_rows = self.step_tokens + 2 * self.batch_size
        return 2 * most_rows * self._widest * torch.float32.itemsize + _RESERVE_BYTES

    def cache_bytes(self) -> int:
        # What loading has dropped, such as a vision tower, must be back with the driver to count as free.
        gc.collect()
        torch.cuda.empty_cache()
        free, _ = torch.cuda.mem_get_info()
        return max(free - self.headroom_bytes(), 0)

    def begin(self, batch: Batch) -> None:
        self.step = Step(batch, self.device)

    def matrix(
        self, weights: Sequence[torch.Tensor], low_rank: LowRank | None, entry: Norm | Gate | None = None
    ) -> "_Matrix":
        self._widest = max(self._widest, sum(map(len, weights)))
        return _Matrix(self, product.Weights(weights, low_rank), entry)

    def attention(self, shape: AttentionShape) -> "_Attention":
        return _Attention(self, shape)

    def delta(self, shape: DeltaShape) -> "_Delta":
        return _Delta(self, shape)

    def rms_norm(self, x: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
        return rowwise.rms_norm(x, weight, epsilon)

    def choose(
        self, logits: torch.Tensor, vocabulary: int, choices: Choices
    ) -> tuple[Indices, NDArray[np.float32]]:
        tokens, logprobs = rowwise.choose(logits, vocabulary, choices)
        return tokens.cpu().numpy(), logprobs.cpu().numpy()


class _Matrix:
    def __init__(self, kernels: CudaKernels, weights: product.Weights, entry: Norm | Gate | None) -> None:
        self._kernels, self._weights, self._entry = kernels, weights, entry

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        if isinstance(self._entry, Norm):
            x = rowwise.rms_norm(x, self._entry.weight, self._entry.epsilon)
        elif self._entry:
            x = rowwise.gated(x, self._weights.parts[0].shape[1], self._entry.linear, self._entry.cubic)
        return self._weights.project(x, self._kernels.step)

    def rows(self, tokens: torch.Tensor) -> torch.Tensor:
        (table,) = self._weights.parts
        return table[tokens].float()


class _Memory:
    def __init__(self, kernels: CudaKernels, shapes: Sequence[tuple[int, ...]], dtype: torch.dtype) -> None:
        self._kernels, self._shapes, self._dtype = kernels, shapes, dtype
        self.unit_bytes = sum(map(math.prod, shapes)) * dtype.itemsize

    def allocate(self, units: int) -> list[torch.Tensor]:
        """No kernel reads what has not been written."""
        empty = partial(torch.empty, dtype=self._dtype, device=self._kernels.device)
        try:
            self._tensors = [empty((units, *shape)) for shape in self._shapes]
        except torch.OutOfMemoryError:
            raise BadInput(
                "The GPU has no room for the cache. Lower --cache-gib, or stop what else uses the GPU."
            ) from None
        return self._tensors


class _Attention(_Memory):
    def __init__(self, kernels: CudaKernels, shape: AttentionShape) -> None:
        super().__init__(kernels, [(shape.key_heads, PAGE, shape.size)] * 2, torch.bfloat16)
        self._shape = shape

    def __call__(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        queries = attention.remember(self._shape, x, (cos, sin), self._tensors, self._kernels.step)
        return attention.attend(self._shape, x, queries, self._tensors, self._kernels.step)


class _Delta(_Memory):
    def __init__(self, kernels: CudaKernels, shape: DeltaShape) -> None:
        taps, channels = shape.taps.shape
        state = (shape.value_heads, shape.value_size, shape.key_size)
        super().__init__(kernels, [(taps - 1, channels), state], torch.float32)
        self._shape = shape

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        (history, states), step = self._tensors, self._kernels.step
        return delta.recur(self._shape, x, delta.convolve(self._shape, x, history, step), states, step)
