"""A Numba value of 16 float32 lanes. The width is part of the numerics and is the same on every CPU."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16

# Smaller magnitudes become zero on the way into a product. Every product and partial sum is then a
# multiple of 2**-126, so none is subnormal, and CPUs that flush subnormals agree with those that do not.
SMALLEST_OPERAND = 2.0**-56

F32, I16, I32, I64 = ir.FloatType(), ir.IntType(16), ir.IntType(32), ir.IntType(64)
_FLOATS, _WORDS = ir.VectorType(F32, LANES), ir.VectorType(I32, LANES)


# Kernels call an intrinsic without its first parameter, which a type checker cannot know.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)  # type: ignore[no-untyped-call]


_lanes = LanesType()


def filled(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count)


def broadcast(builder: Any, scalar: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, count)(ir.Undefined), scalar, I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, count)(None))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    """Of an element of a contiguous array, counted as if it were flat."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _as_lanes(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """A scalar is rounded to float32 and stands for that value in every lane."""
    return [
        value
        if kind == _lanes
        else broadcast(builder, context.cast(builder, value, kind, types.float32), LANES)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: emit(
        builder, *_as_lanes(context, builder, signature.args, values)
    )


def _define_operator(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda context: lambda left, right: _lanes if left == _lanes else None)
    emit = _lanewise(lambda builder, left, right: getattr(builder, instruction)(left, right))
    for right in (LanesType, types.Number):
        lower_builtin(symbol, LanesType, right)(emit)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return _lanes(value), _lanewise(lambda builder, lanes: lanes)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return _lanes(a, b, c), _lanewise(lambda builder, *abc: call(builder, "llvm.fma.v16f32", _FLOATS, *abc))


def _replace_where(comparison: str) -> Callable[..., Any]:
    return _lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered(comparison, x, y), y, x))


@intrinsic
def at_least(_: Any, x: Any, floor: Any) -> Any:
    """A NaN in `x` stays, so that it reaches the logits and is seen."""
    return _lanes(x, floor), _replace_where("<")


@intrinsic
def at_most(_: Any, x: Any, ceiling: Any) -> Any:
    return _lanes(x, ceiling), _replace_where(">")


@intrinsic
def low_bits_as_exponent(_: Any, x: Any) -> Any:
    """2**n, where n is the whole number in the lowest bits of `x`."""

    def emit(builder: Any, lanes: Any) -> Any:
        biased = builder.add(builder.bitcast(lanes, _WORDS), filled(_WORDS, 127))
        return builder.bitcast(builder.shl(biased, filled(_WORDS, 23)), _FLOATS)

    return _lanes(x), _lanewise(emit)


@intrinsic
def to_bf16(_: Any, x: Any) -> Any:
    """Round to the nearest bf16, ties to even, and drop what is below SMALLEST_OPERAND."""

    def emit(builder: Any, lanes: Any) -> Any:
        bits = builder.bitcast(lanes, _WORDS)
        odd = builder.and_(builder.lshr(bits, filled(_WORDS, 16)), filled(_WORDS, 1))
        bits = builder.add(builder.add(bits, filled(_WORDS, 0x7FFF)), odd)
        rounded = builder.bitcast(builder.and_(bits, filled(_WORDS, -0x10000)), _FLOATS)
        size = call(builder, "llvm.fabs.v16f32", _FLOATS, lanes)
        tiny = builder.fcmp_ordered("<", size, filled(_FLOATS, SMALLEST_OPERAND))
        return builder.select(tiny, _FLOATS(None), rounded)

    return _lanes(x), _lanewise(emit)


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Combine lane i with lane i + 8, then i + 4, i + 2 and i + 1."""

    def emit(builder: Any, lanes: Any) -> Any:
        for half in (8, 4, 2, 1):
            order = ir.Constant(_WORDS, [(lane + half) % LANES for lane in range(LANES)])
            lanes = combine(builder, lanes, builder.shuffle_vector(lanes, lanes, order))
        return builder.extract_element(lanes, I32(0))

    return _lanewise(emit)


@intrinsic
def total(_: Any, x: Any) -> Any:
    return types.float32(x), _fold(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def largest(_: Any, x: Any) -> Any:
    return types.float32(x), _fold(
        lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a)
    )


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = address(context, builder, array, *values)
        return builder.load(builder.bitcast(source, _FLOATS.as_pointer()), align=4)

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, x: Any) -> Any:
    """Into uint16, this keeps each lane's high half: all of a value that has been through `to_bf16`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = values[2]
        if array.dtype == types.uint16:
            high = builder.lshr(builder.bitcast(lanes, _WORDS), filled(_WORDS, 16))
            lanes = builder.trunc(high, ir.VectorType(I16, LANES))
        target = address(context, builder, array, *values[:2])
        builder.store(lanes, builder.bitcast(target, lanes.type.as_pointer()), align=2)

    return types.void(array, types.intp, x), emit


def emit_prefetch(builder: Any, place: Any) -> None:
    """Into the second-level cache. No address can make it fault."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), place, I32(0), I32(2), I32(1))


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_prefetch(builder, builder.bitcast(address(context, builder, array, *values), cgutils.voidptr_t))

    return types.void(array, types.intp), emit


@intrinsic
def claim(_: Any, counters: Any, offset: Any) -> Any:
    """The next number of a counter that threads share."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = address(context, builder, counters, *values)
        return builder.atomic_rmw("add", place, I64(1), "monotonic")

    return types.int64(counters, types.intp), emit
