"""The one inner loop behind every matrix product, attention's included.

Each output starts from zero, or from its earlier value, and takes its terms pair by pair: first the odd
element, then the even one, each by a fused multiply-add in float32. AVX-512's `vdpbf16ps` is defined
to do just that, so uint16 operands go through it and float32 operands through plain FMAs.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from pibench.engine.cpu.lanes import (
    F32,
    I32,
    I64,
    LANES,
    address,
    broadcast,
    call,
    emit_prefetch,
    filled,
    intrinsic,
)
from pibench.engine.cpu.target import PANEL, TILE_ROWS, Floats, Operands, Pairs, inner

_PAIR_BYTES = 4
_PAIRS_PER_CACHE_LINE = 16


class _BFloat(ir.Type):  # type: ignore[misc]
    """LLVM's bfloat, which llvmlite lacks."""

    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BFloat)

    def __hash__(self) -> int:
        return hash(_BFloat)


def _vector_at(builder: Any, base: Any, offset: Any, width: int) -> Any:
    kind = ir.VectorType(base.type.pointee, width)
    return builder.bitcast(builder.gep(base, [offset]), kind.as_pointer())


def _add_pair_by_fma(builder: Any, sums: list[list[Any]], operands: list[Any], weights: Any) -> None:
    floats = sums[0][0].type.pointee
    words = ir.VectorType(I32, floats.count)
    for element in (1, 0):
        pairs = builder.load(_vector_at(builder, weights, I64(0), floats.count), align=4)
        bits = (
            builder.and_(pairs, filled(words, -0x10000)) if element else builder.shl(pairs, filled(words, 16))
        )
        for [row_sum], operand in zip(sums, operands, strict=True):
            x = broadcast(builder, builder.load(builder.gep(operand, [I64(element)])), floats.count)
            terms = (x, builder.bitcast(bits, floats), builder.load(row_sum))
            builder.store(call(builder, f"llvm.fma.v{floats.count}f32", floats, *terms), row_sum)
        # Without this barrier LLVM interleaves the two halves and spills accumulators.
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)


def bf16_dot(builder: Any, sums: Any, x_pairs: Any, weight_pairs: Any) -> Any:
    halves = ir.VectorType(_BFloat(), 2 * LANES)
    x, weights = builder.bitcast(x_pairs, halves), builder.bitcast(weight_pairs, halves)
    return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, x, weights)


def _add_pair_by_dot(builder: Any, sums: list[list[Any]], operands: list[Any], weights: Any) -> None:
    columns = [
        builder.load(_vector_at(builder, weights, I64(part * LANES), LANES), align=4)
        for part in range(len(sums[0]))
    ]
    for row_sums, operand in zip(sums, operands, strict=True):
        x = broadcast(builder, builder.load(builder.bitcast(operand, I32.as_pointer()), align=2), LANES)
        for part, pairs in zip(row_sums, columns, strict=True):
            builder.store(bf16_dot(builder, builder.load(part), x, pairs), part)


def _emit_tile(builder: Any, rows: int, columns: int, arguments: Any) -> None:
    x, x_stride, weights, upcoming, out, out_stride, pace, pairs, resume = arguments
    width, add_pair = (columns, _add_pair_by_fma) if x.type.pointee == F32 else (LANES, _add_pair_by_dot)
    out_rows = [builder.gep(out, [builder.mul(out_stride, I64(row))]) for row in range(rows)]
    places = [
        [_vector_at(builder, row, I64(at), width) for at in range(0, columns, width)] for row in out_rows
    ]
    sums = [
        [cgutils.alloca_once_value(builder, ir.VectorType(F32, width)(None)) for _ in row] for row in places
    ]
    held = [pair for row in zip(sums, places, strict=True) for pair in zip(*row, strict=True)]
    with builder.if_then(resume):
        for part, place in held:
            builder.store(builder.load(place, align=4), part)
    x_rows = [builder.gep(x, [builder.mul(x_stride, I64(row))]) for row in range(rows)]
    ahead = builder.bitcast(builder.gep(weights, [upcoming]), cgutils.voidptr_t)
    lines = columns // _PAIRS_PER_CACHE_LINE
    with cgutils.for_range(builder, pairs) as loop:
        for line in range(lines):
            fetches = builder.add(builder.mul(loop.index, I64(lines)), I64(line))
            emit_prefetch(builder, builder.gep(ahead, [builder.mul(fetches, pace)]))
        operands = [builder.gep(row, [builder.mul(loop.index, I64(2))]) for row in x_rows]
        add_pair(builder, sums, operands, builder.gep(weights, [builder.mul(loop.index, I64(columns))]))
    for part, place in held:
        builder.store(builder.load(part), place, align=4)


def _tile_function(module: Any, argument_types: list[Any], operand: Any, columns: int) -> Any:
    """One function for 1 to TILE_ROWS rows. Kept out of line, it has all the registers to itself."""
    kind = ir.FunctionType(ir.VoidType(), argument_types)
    function = cgutils.get_or_insert_function(module, kind, f"pibench_tile_{operand}_{columns}")
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("noinline")
        builder = ir.IRBuilder(function.append_basic_block())
        for rows in range(TILE_ROWS, 0, -1):
            with builder.if_then(builder.icmp_signed("==", function.args[0], I64(rows))):
                _emit_tile(builder, rows, columns, function.args[1:])
                builder.ret_void()
        builder.ret_void()
    return function


def _multiplier(columns: int) -> Callable[..., None]:
    @intrinsic
    def tile(_: Any, rows: Any, x: Any, weights: Any, out: Any, pace: Any, pairs: Any, resume: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            arguments = [values[0]]
            for kind, value in zip((x, weights, out), values[1:4], strict=True):
                array, offset, step = cgutils.unpack_tuple(builder, value)
                arguments += [address(context, builder, kind[0], array, offset), step]
            arguments += values[4:]
            kinds = [one.type for one in arguments]
            builder.call(_tile_function(builder.module, kinds, x[0].dtype, columns), arguments)

        return types.void(types.intp, x, weights, out, types.intp, types.intp, types.boolean), emit

    @inner
    def multiply(
        rows: int,
        x: tuple[Operands, int, int],
        weights: tuple[Pairs, int, int],
        out: tuple[Floats, int, int],
        pairs: int,
        resume: bool,
    ) -> None:
        """out[rows, columns] = x[rows, 2 * pairs] @ weights[pairs, columns], on top of `out` if `resume`.

        Each matrix is (array, flat offset, step). The step of `x` and `out` leads to the next row, and that
        of `weights` to the panel that will be wanted next. Each tile fetches its share of that one, so that
        memory is read at an even pace.
        """
        tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
        share = (_PAIRS_PER_CACHE_LINE + tiles - 1) // tiles
        done, ahead = 0, weights[2]
        for tiles_left in range(tiles, 0, -1):
            # The last two tiles are made even, since a low one cannot keep the multipliers busy.
            height = min(TILE_ROWS, (rows - done + 1) // 2 if tiles_left == 2 else rows - done)
            x_rows, out_rows = (x[0], x[1] + done * x[2], x[2]), (out[0], out[1] + done * out[2], out[2])
            tile(
                height, x_rows, (weights[0], weights[1], ahead), out_rows, share * _PAIR_BYTES, pairs, resume
            )
            done, ahead = done + height, ahead + share * pairs * (columns // _PAIRS_PER_CACHE_LINE)

    return multiply


multiply = _multiplier(PANEL)
# For an adapter's few ranks, which would leave most of a panel empty.
multiply_narrow = multiply if PANEL == LANES else _multiplier(LANES)
