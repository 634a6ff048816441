"""The one inner loop behind every matrix product, attention's included.

Each output starts from zero, or from its earlier value, and takes its terms pair by pair: first the odd
element, then the even one, each by a fused multiply-add in float32. AVX-512's `vdpbf16ps` is defined
to do just that, so uint16 operands go through it and float32 operands through plain FMAs.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pibench.engine.cpu.lanes import F32, I32, I64, address, broadcast, call, filled
from pibench.engine.cpu.target import PANEL, TILE_ROWS, Floats, Operands, Pairs, inner

_BF16_DOT_WIDTH = 16
_PAIRS_PER_CACHE_LINE = 16


class _BFloat(ir.Type):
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
    words, floats = ir.VectorType(I32, PANEL), ir.VectorType(F32, PANEL)
    for element in (1, 0):
        pairs = builder.load(_vector_at(builder, weights, I64(0), PANEL), align=4)
        bits = (
            builder.and_(pairs, filled(words, -0x10000)) if element else builder.shl(pairs, filled(words, 16))
        )
        for [row_sum], operand in zip(sums, operands, strict=True):
            x = broadcast(builder, builder.load(builder.gep(operand, [I64(element)])), PANEL)
            terms = (x, builder.bitcast(bits, floats), builder.load(row_sum))
            builder.store(call(builder, f"llvm.fma.v{PANEL}f32", floats, *terms), row_sum)
        # Without this barrier LLVM interleaves the two halves and spills accumulators.
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)


def bf16_dot(builder: Any, sums: Any, x_pairs: Any, weight_pairs: Any) -> Any:
    halves = ir.VectorType(_BFloat(), 2 * _BF16_DOT_WIDTH)
    x, weights = builder.bitcast(x_pairs, halves), builder.bitcast(weight_pairs, halves)
    return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, x, weights)


def _add_pair_by_dot(builder: Any, sums: list[list[Any]], operands: list[Any], weights: Any) -> None:
    columns = [
        builder.load(_vector_at(builder, weights, I64(column), _BF16_DOT_WIDTH), align=4)
        for column in range(0, PANEL, _BF16_DOT_WIDTH)
    ]
    for row_sums, operand in zip(sums, operands, strict=True):
        x = broadcast(
            builder, builder.load(builder.bitcast(operand, I32.as_pointer()), align=2), _BF16_DOT_WIDTH
        )
        for part, pairs in zip(row_sums, columns, strict=True):
            builder.store(bf16_dot(builder, builder.load(part), x, pairs), part)


def _emit_tile(builder: Any, rows: int, arguments: Any) -> None:
    x, x_stride, weights, upcoming, pairs, out, out_stride, resume = arguments
    portable = x.type.pointee == F32
    width, add_pair = (PANEL, _add_pair_by_fma) if portable else (_BF16_DOT_WIDTH, _add_pair_by_dot)
    out_rows = [builder.gep(out, [builder.mul(out_stride, I64(row))]) for row in range(rows)]
    places = [[_vector_at(builder, row, I64(at), width) for at in range(0, PANEL, width)] for row in out_rows]
    sums = [
        [cgutils.alloca_once_value(builder, ir.VectorType(F32, width)(None)) for _ in row] for row in places
    ]
    held = [pair for row in zip(sums, places, strict=True) for pair in zip(*row, strict=True)]
    with builder.if_then(resume):
        for part, place in held:
            builder.store(builder.load(place, align=4), part)
    x_rows = [builder.gep(x, [builder.mul(x_stride, I64(row))]) for row in range(rows)]
    with cgutils.for_range(builder, pairs) as loop:
        at = builder.mul(loop.index, I64(PANEL))
        for line in range(0, PANEL, _PAIRS_PER_CACHE_LINE):
            ahead = builder.bitcast(builder.gep(upcoming, [builder.add(at, I64(line))]), cgutils.voidptr_t)
            call(builder, "llvm.prefetch.p0", ir.VoidType(), ahead, I32(0), I32(2), I32(1))
        operands = [builder.gep(row, [builder.mul(loop.index, I64(2))]) for row in x_rows]
        add_pair(builder, sums, operands, builder.gep(weights, [at]))
    for part, place in held:
        builder.store(builder.load(part), place, align=4)


def _tile_function(module: Any, argument_types: list[Any], operand: Any) -> Any:
    """One function for 1 to TILE_ROWS rows. Kept out of line, it has all the registers to itself."""
    kind = ir.FunctionType(ir.VoidType(), argument_types)
    function = cgutils.get_or_insert_function(module, kind, f"pibench_tile_{operand}")
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("noinline")
        builder = ir.IRBuilder(function.append_basic_block())
        for rows in range(TILE_ROWS, 0, -1):
            with builder.if_then(builder.icmp_signed("==", function.args[0], I64(rows))):
                _emit_tile(builder, rows, function.args[1:])
                builder.ret_void()
        builder.ret_void()
    return function


@intrinsic
def _tile(_: Any, rows: Any, x: Any, weights: Any, out: Any, pairs: Any, resume: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arguments = [values[0]]
        for kind, value in zip((x, weights, out), values[1:4], strict=True):
            array, offset, step = cgutils.unpack_tuple(builder, value)
            start = address(context, builder, kind[0], array, offset)
            arguments += (
                [start, builder.gep(start, [step]), values[4]] if value is values[2] else [start, step]
            )
        arguments.append(values[5])
        builder.call(_tile_function(builder.module, [one.type for one in arguments], x[0].dtype), arguments)

    return types.void(types.intp, x, weights, out, types.intp, types.boolean), emit


@inner
def multiply(
    rows: int,
    x: tuple[Operands, int, int],
    weights: tuple[Pairs, int, int],
    out: tuple[Floats, int, int],
    pairs: int,
    resume: bool,
) -> None:
    """out[rows, PANEL] = x[rows, 2 * pairs] @ weights[pairs, PANEL], on top of `out` if `resume`.

    Each matrix is (array, flat offset, step). The step of `x` and `out` leads to the next row, and that
    of `weights` to the panel that will be wanted next, which is fetched meanwhile.
    """
    done = 0
    for tiles_left in range((rows + TILE_ROWS - 1) // TILE_ROWS, 0, -1):
        height = (rows - done + tiles_left - 1) // tiles_left
        x_rows, out_rows = (x[0], x[1] + done * x[2], x[2]), (out[0], out[1] + done * out[2], out[2])
        _tile(height, x_rows, weights, out_rows, pairs, resume)
        done += height
