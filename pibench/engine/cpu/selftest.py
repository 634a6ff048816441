"""Before any answer is made, see that this CPU's products have the bits that they are defined to have."""

from functools import cache

import numpy as np

from pibench import progress
from pibench.engine.cpu import packing, product
from pibench.engine.cpu.target import CACHE, HAS_BF16_DOT, TILE_ROWS, Floats, Operands
from pibench.errors import Mismatch

PORTABLE, BF16_DOT = np.zeros(0, np.float32), np.zeros(0, np.uint16)
_INPUTS, _OUTPUTS = 96, 80


def defined_product(x: Floats, weights: Floats) -> Floats:
    """x @ weights.T for bf16 values. Their products are exact in float32, so no FMA is needed here."""
    out = np.zeros((len(x), len(weights)), np.float32)
    for even in range(0, x.shape[1], 2):
        for at in (even + 1, even):
            out += x[:, at, None] * weights[:, at]
    return out


def agrees_with_definition(path: Operands) -> bool:
    """Over every tile height, with sizes far enough apart that any other order or rounding shows."""
    random = np.random.default_rng(0)

    def draw(rows: int) -> Floats:
        exponents = random.choice([-55, -8, -1, 0, 3], (rows, 1)) + random.integers(0, 12, (rows, _INPUTS))
        mantissas = random.integers(128, 256, exponents.shape) * random.choice([-1, 1], exponents.shape)
        return np.asarray(np.ldexp(mantissas / 128, exponents), np.float32)

    weights = draw(_OUTPUTS)
    packed = packing.pack((weights.view(np.uint32) >> 16).astype(np.uint16))
    return all(
        np.array_equal(
            product.project(x, *product.PLAIN, packed, *product.NO_ADAPTERS, 1, path)[:, :_OUTPUTS],
            defined_product(x, weights),
        )
        for x in map(draw, range(1, 2 * TILE_ROWS + 2))
    )


@cache
def fastest_exact_path() -> Operands:
    if not any(CACHE.rglob("*.nbc")):
        progress.notice("Compiling the kernels for this CPU. That is done once.")
    paths: list[Operands] = [BF16_DOT, PORTABLE] if HAS_BF16_DOT else [PORTABLE]
    for path in paths:
        if agrees_with_definition(path):
            return path
    raise Mismatch("This CPU's arithmetic fails the invariant engine's self-test. Use the reference engine.")
