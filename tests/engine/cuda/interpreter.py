"""Triton's interpreter, switched on for a while.

TRITON_INTERPRET works only if it is set before anything has imported Triton, which torch may have done, and
then nothing can be compiled in that process. So launches are sent to the interpreter here instead.

The interpreter keeps bf16 as 16-bit integers. Its `dot` multiplies those integers, and its conversion from
float32 truncates where a GPU rounds to nearest. Both are put right here, so the kernels know nothing of it.
"""

import dataclasses
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import triton.language as tl
from triton.runtime import JITFunction, interpreter
from triton.runtime.interpreter import TensorHandle

_stock_cast = interpreter.InterpreterBuilder.cast_impl


def _widen(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _cast(builder, source, target):
    kinds = (source.dtype.scalar, target.scalar)
    if kinds == (tl.float32, tl.bfloat16):
        return TensorHandle(torch.tensor(source.data).bfloat16().view(torch.uint16).numpy(), tl.bfloat16)
    if kinds == (tl.bfloat16, tl.float32):
        return TensorHandle(_widen(source.data), tl.float32)
    return _stock_cast(builder, source, target)


def _dot(builder, a, b, total, *precision):
    """In float64, so that the order in which BLAS sums a row does not show."""
    assert a.dtype.scalar == b.dtype.scalar == tl.bfloat16
    product = _widen(a.data).astype(np.float64) @ _widen(b.data).astype(np.float64)
    return TensorHandle((product + total.data).astype(np.float32), tl.float32)


@cache
def _rewritten(function):
    return interpreter.FunctionRewriter(function).rewrite_ast()


def _launch(kernel, *arguments, grid, warmup, **options):
    # A GPU does not warn when an exponential overflows or a masked row divides by zero.
    with np.errstate(all="ignore"):
        interpreter.GridExecutor(_rewritten(kernel.fn), kernel.arg_names, grid)(*arguments, **options)


def _call(function, *arguments, **options):
    return _rewritten(function.fn)(*arguments, **options)


@contextmanager
def interpreted():
    builder = interpreter.interpreter_builder
    # The language is patched once, and not at every launch and call, which is most of the interpreter's time.
    language = interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(interpreter, "_patch_lang", lambda _: interpreter._LangPatchScope())
            patch.setattr(builder, "options", dataclasses.replace(builder.options, sanitize_overflow=False))
            patch.setattr(type(builder), "cast_impl", _cast)
            patch.setattr(type(builder), "create_dot", _dot)
            patch.setattr(JITFunction, "run", _launch)
            patch.setattr(JITFunction, "__call__", _call)
            yield
    finally:
        language.restore()
