"""The kernels of this package, as the engine wants them."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby

import numba
import numpy as np
import torch
from numpy.typing import NDArray

from pibench.engine.cpu import attention, delta, product, rowwise
from pibench.engine.cpu.selftest import fastest_exact_path
from pibench.engine.cpu.target import PANEL, Operands, Pairs, aligned_zeros
from pibench.engine.kernels import NO_ADAPTER, AttentionShape, Batch, Choices, DeltaShape, Indices, LowRank
from pibench.errors import BadInput

_SPAN_ROWS = product.BLOCK_ROWS // 2
_NO_WINDOW = 2**40
_WORD_BYTES = 4


def _pack(matrix: torch.Tensor) -> Pairs:
    return product.pack(matrix.contiguous().view(torch.uint16).numpy())


class CpuKernels:
    device = torch.device("cpu")
    batch_size = 64
    step_tokens = 384

    def __init__(self, threads: int | None) -> None:
        available: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        if threads and threads > available:
            raise BadInput(f"--threads is {threads}, and only {available} are available.")
        self.threads = threads or min(available, _cores())
        numba.set_num_threads(self.threads)  # type: ignore[no-untyped-call]
        torch.set_num_threads(self.threads)
        self.path: Operands = fastest_exact_path()

    def cache_bytes(self) -> int:
        return 2**30

    def begin(self, batch: Batch) -> None:
        self.batch = batch
        self.chunks = np.stack(
            [batch.first_rows, batch.counts, batch.positions[batch.first_rows], batch.states], 1
        )
        step = attention.BLOCK_TOKENS
        self.blocks = np.array(
            [
                (first + done, min(step, count - done), position + done, index)
                for index, (first, count, position, _) in enumerate(self.chunks.tolist())
                for done in range(0, count, step)
            ]
        )
        spans, first = [], 0
        for adapter, rows in groupby(np.repeat(batch.adapters, batch.counts).tolist()):
            stop = first + len(list(rows))
            if adapter != NO_ADAPTER:
                spans += [
                    (row, min(_SPAN_ROWS, stop - row), adapter) for row in range(first, stop, _SPAN_ROWS)
                ]
            first = stop
        self.spans = np.array(spans, np.int64).reshape(-1, 3)

    def matrix(self, weights: Sequence[torch.Tensor], low_rank: LowRank | None) -> "_Matrix":
        return _Matrix(self, torch.cat(list(weights)) if len(weights) > 1 else weights[0], low_rank)

    def attention(self, shape: AttentionShape) -> "_Attention":
        return _Attention(self, shape)

    def delta(self, shape: DeltaShape) -> "_Delta":
        return _Delta(self, shape)

    def rms_norm(self, x: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
        return torch.from_numpy(rowwise.rms_norm(x.numpy(), weight.numpy(), epsilon))

    def gated(self, x: torch.Tensor, width: int, linear: float, cubic: float) -> torch.Tensor:
        return torch.from_numpy(rowwise.gated(x.numpy(), width, linear, cubic))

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
    def __init__(self, kernels: CpuKernels, weights: torch.Tensor, low_rank: LowRank | None) -> None:
        self._kernels, self._weights = kernels, _pack(weights)
        self._low_rank = None
        if low_rank:
            scales = np.pad(low_rank.scales.numpy(), [(0, 0), (0, -low_rank.scales.shape[1] % PANEL)])
            down, up = (np.stack([_pack(one) for one in both]) for both in (low_rank.down, low_rank.up))
            self._low_rank = (down, scales, up)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        adapters = (*self._low_rank, self._kernels.spans) if self._low_rank else product.NO_ADAPTERS
        return torch.from_numpy(product.project(x.numpy(), self._weights, *adapters, self._kernels.path))

    def rows(self, tokens: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(product.unpack_rows(self._weights, tokens.numpy()))


class _Memory:
    def __init__(self, shapes: Sequence[tuple[int, ...]], dtype: type) -> None:
        self._shapes, self._dtype = shapes, dtype
        self.unit_bytes = sum(int(np.prod(shape)) for shape in shapes) * _WORD_BYTES

    def allocate(self, units: int) -> None:
        self._arrays = [aligned_zeros((units, *shape), self._dtype) for shape in self._shapes]

    def copy(self, source: int, target: int) -> None:
        for array in self._arrays:
            array[target] = array[source]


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
        work = (kernels.blocks, kernels.batch.tables, kernels.threads, kernels.path)
        return torch.from_numpy(attention.attend(rows, *self._queries, *self._reach, keys, values, *work))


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
