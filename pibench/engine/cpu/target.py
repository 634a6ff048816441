"""What this CPU offers, and how kernels are compiled for it. Nothing here can change a result."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core.codegen import get_host_cpu_features
from numpy.typing import NDArray

from pibench import digests

F = TypeVar("F", bound=Callable[..., Any])

Floats = NDArray[np.float32]
Pairs = NDArray[np.uint32]  # Two bf16 values, the even element in the low half.
Operands = NDArray[np.float32 | np.uint16]  # bf16 values, widened or as they are.

_features = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES  # type: ignore[attr-defined]
HAS_BF16_DOT = "+avx512bf16" in _features.split(",")

# A tile's accumulators fill 24 of AVX-512's 32 registers, or 12 of AVX2's 16.
TILE_ROWS = 6
PANEL = 64 if "+avx512f" in _features.split(",") else 16

# Numba notices a change to a kernel's own file, but not to the files that it calls into.
_ENGINE = Path(__file__).parent.parent
_sources = digests.of_files(_ENGINE, [_ENGINE / "kernels.py", *_ENGINE.glob("cpu/*.py")])
CACHE = platformdirs.user_cache_path("pibench") / "kernels" / digests.of_value(_sources)[:16]


def _compiled(function: F, **options: Any) -> F:
    users_cache, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)  # type: ignore[attr-defined]
    try:
        return cast(F, numba.njit(cache=True, error_model="numpy", **options)(function))
    finally:
        numba.config.CACHE_DIR = users_cache  # type: ignore[attr-defined]


def kernel(function: F) -> F:
    return _compiled(function)


def parallel_kernel(function: F) -> F:
    return _compiled(function, parallel=True)


def inner(function: F) -> F:
    """A step of a kernel. It allocates nothing, so it needs no reference counts, which threads fight over."""
    return cast(F, numba.njit(error_model="numpy", _nrt=False, forceinline=True)(function))  # type: ignore[call-overload]


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Zeros that start on a cache line, and take up memory only once they are written."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return np.reshape(raw[start : start + size].view(dtype), shape)


class _Slabs:
    """NumPy asks for huge pages only for large arrays. Small weights are cut from one, to stream faster."""

    _HALVES = 2**24
    _HALVES_PER_CACHE_LINE = 32

    def __init__(self) -> None:
        self._rest = np.zeros(0, np.uint16)

    def __call__(self, shape: tuple[int, ...]) -> NDArray[np.uint16]:
        size = int(np.prod(shape))
        if size > self._HALVES // 4:
            return aligned_zeros(shape, np.uint16)
        if size > len(self._rest):
            self._rest = aligned_zeros((self._HALVES,), np.uint16)
        part, self._rest = self._rest[:size], self._rest[size + -size % self._HALVES_PER_CACHE_LINE :]
        return part.reshape(shape)


weight_zeros = _Slabs()
