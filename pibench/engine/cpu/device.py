"""The kernels of this package, as the engine wants them."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray

from pibench.engine.cpu import attention, delta, packing, product, rowwise
from pibench.engine.cpu.lanes import LANES
from pibench.engine.cpu.selftest import fastest_exact_path
from pibench.engine.cpu.target import PANEL, Floats, Operands, Pairs, aligned_zeros
from pibench.engine.kernels import (
    NO_ADAPTER,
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

_NO_WINDOW = 2**40
_WORD_BYTES = 4


def _pack(matrix: torch.Tensor, columns: int = PANEL) -> Pairs:
    return packing.pack(matrix.contiguous().view(torch.uint16).numpy(), columns)


class CpuKernels:
    device = torch.device("cpu")
    batch_size = 64
    step_tokens = 384

    def __init__(self, threads: int | None) -> None:
        available: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        if threads and threads > available:
            raise BadInput(f"--threads is {threads}, and only {available} are available.")
        self.threads = threads or min(available, _cores())
        numba.set_num_threads(self.threads)
        torch.set_num_threads(self.threads)
        self.path: Operands = fastest_exact_path()

    def cache_bytes(self) -> int:
        return 2**30

    def begin(self, batch: Batch) -> None:
        self.batch = batch
        self.chunks = np.stack(
            [batch.first_rows, batch.counts, batch.positions[batch.first_rows], batch.states], 1
        )
        owners: Indices = np.repeat(np.arange(len(batch.counts), dtype=np.int64), batch.counts)
        places = (batch.positions, owners, batch.tables)
        self.blocks = (attention.blocks_of(*places), *places)
        spans, first = [], 0
        for adapter, rows in groupby(np.repeat(batch.adapters, batch.counts).tolist()):
            spans.append((first, first := first + len(list(rows)), adapter))
        self.spans = np.array([span for span in spans if span[2] != NO_ADAPTER], np.int64).reshape(-1, 3)

    def matrix(
        self, weights: Sequence[torch.Tensor], low_rank: LowRank | None, entry: Norm | Gate | None = None
    ) -> "_Matrix":
        return _Matrix(self, torch.cat(list(weights)) if len(weights) > 1 else weights[0], low_rank, entry)

    def attention(self, shape: AttentionShape) -> "_Attention":
        return _Attention(self, shape)

    def delta(self, shape: DeltaShape) -> "_Delta":
        return _Delta(self, shape)

    def rms_norm(self, x: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
        return torch.from_numpy(rowwise.rms_norm(x.numpy(), weight.numpy(), epsilon))

    def choose(
        self, logits: torch.Tensor, vocabulary: int, choices: Choices
    ) -> tuple[Indices, NDArray[np.float32]]:
        tokens = choices.tokens.copy()
        return tokens, rowwise.choose(
            logits.numpy(), vocabulary, tokens, choices.temperatures, choices.uniforms
        )


@cache
def _cores() -> int:
    """torch's default, read before anything here has changed it."""
    return torch.get_num_threads()


class _Matrix:
    def __init__(
        self, kernels: CpuKernels, weights: torch.Tensor, low_rank: LowRank | None, entry: Norm | Gate | None
    ) -> None:
        self._kernels, self._weights = kernels, _pack(weights)
        self._entry = product.PLAIN
        self._low_rank: tuple[Pairs, Floats, Pairs] | None = None
        if isinstance(entry, Norm):
            self._entry = (entry.weight.numpy(), entry.epsilon, 0.0, 0.0)
        elif entry:
            self._entry = (product.PLAIN[0], 0.0, entry.linear, entry.cubic)
        if low_rank:
            scales = np.pad(low_rank.scales.numpy(), [(0, 0), (0, -low_rank.scales.shape[1] % LANES)])
            down = np.stack([_pack(one, LANES) for one in low_rank.down])
            self._low_rank = (down, scales, np.stack([_pack(one) for one in low_rank.up]))

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        kernels = self._kernels
        adapters: product.Adapters = (
            (*self._low_rank, kernels.spans) if self._low_rank else product.NO_ADAPTERS
        )
        return torch.from_numpy(
            product.project(x.numpy(), *self._entry, self._weights, *adapters, kernels.threads, kernels.path)
        )

    def rows(self, tokens: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(packing.unpack_rows(self._weights, tokens.numpy()))


class _Memory:
    def __init__(self, shapes: Sequence[tuple[int, ...]], dtype: type) -> None:
        self._shapes, self._dtype = shapes, dtype
        self.unit_bytes = sum(int(np.prod(shape)) for shape in shapes) * _WORD_BYTES

    def allocate(self, units: int) -> list[NDArray[Any]]:
        self._arrays = [aligned_zeros((units, *shape), self._dtype) for shape in self._shapes]
        return self._arrays


class _Attention(_Memory):
    def __init__(self, kernels: CpuKernels, shape: AttentionShape) -> None:
        super().__init__(attention.page_shapes(shape.key_heads, shape.size), np.uint32)
        self._kernels = kernels
        self._queries = (shape.heads, shape.size * (2 if shape.gated else 1))
        self._norms = (
            np.zeros((0, 0), np.float32) if shape.norms is None else shape.norms.numpy(),
            shape.epsilon,
        )
        self._reach = (shape.scale, shape.window or _NO_WINDOW)

    def __call__(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        kernels, (keys, values), rows = self._kernels, self._arrays, x.numpy()
        turns = (cos.numpy(), sin.numpy())
        attention.remember(
            rows, *self._queries, *self._norms, *turns, kernels.batch.slots, keys, values.view(np.uint16)
        )
        work = (*self._queries, *self._reach, keys, values, *kernels.blocks, kernels.threads, kernels.path)
        return torch.from_numpy(attention.attend(rows, *work))


class _Delta(_Memory):
    def __init__(self, kernels: CpuKernels, shape: DeltaShape) -> None:
        taps, channels = shape.taps.shape
        super().__init__(
            [(taps - 1, channels), (shape.value_heads, shape.key_size, shape.value_size)], np.float32
        )
        self._kernels, self._taps = kernels, shape.taps.numpy()
        self._rule = (shape.decay_rates.numpy(), shape.time_bias.numpy(), shape.norm.numpy(), shape.epsilon)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        (history, states), chunks = self._arrays, self._kernels.chunks
        convolved = delta.convolve(x.numpy(), self._taps, chunks, history)
        return torch.from_numpy(delta.recur(x.numpy(), convolved, *self._rule, chunks, states))
