"""Print the bits of some jobs, with AVX-512's panel width and an emulation of its bf16 instruction.

The emulation follows Intel's pseudocode for VDPBF16PS, so this runs on any CPU.
"""

import json
import sys
from pathlib import Path

from pibench.engine.cpu import target

target.PANEL, target.HAS_BF16_DOT = 64, True

from llvmlite import ir  # noqa: E402

from pibench.engine.cpu import lanes, selftest, tile  # noqa: E402
from tests.support.engines import bits, branching_jobs, run, start  # noqa: E402


def emulated(builder, sums, x_pairs, weight_pairs):
    words = ir.VectorType(lanes.I32, 16)
    for widen in (
        lambda pairs: builder.and_(pairs, lanes.filled(words, -0x10000)),
        lambda pairs: builder.shl(pairs, lanes.filled(words, 16)),
    ):
        x, weights = (builder.bitcast(widen(pairs), sums.type) for pairs in (x_pairs, weight_pairs))
        sums = lanes.call(builder, "llvm.fma.v16f32", sums.type, x, weights, sums)
    return sums


tile.bf16_dot = emulated
assert selftest.fastest_exact_path() is selftest.BF16_DOT
model, adapter = map(Path, sys.argv[1:])
print(json.dumps(bits(run(start(model, [adapter]), branching_jobs(12, [None, adapter])))))
