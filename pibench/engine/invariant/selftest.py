"""Before any answer is made, see that this CPU's products have the bits that they are defined to have."""

from functools import cache

import numpy as np
import torch

from pibench.engine.invariant.layers import Context, Projection
from pibench.engine.kernels.target import HAS_BF16_DOT, Floats, Operands
from pibench.errors import Mismatch

PORTABLE, BF16_DOT = np.zeros(0, np.float32), np.zeros(0, np.uint16)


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

    def draw(rows: int) -> torch.Tensor:
        sizes = np.exp2(random.choice([-50, -8, -1, 0, 3], (rows, 1)) + random.integers(0, 12, (rows, 96)))
        return torch.from_numpy(
            random.uniform(1, 2, sizes.shape) * random.choice([-1, 1], sizes.shape) * sizes
        )

    layer = torch.nn.Linear(96, 80, bias=False, device="meta")
    layer.weight = torch.nn.Parameter(draw(80).bfloat16(), requires_grad=False)
    project, weights = Projection(Context(path, 1), [layer]), layer.weight.float().numpy()
    inputs = (draw(rows).bfloat16().float().numpy() for rows in range(1, 14))
    return all(np.array_equal(project(x)[:, :80], defined_product(x, weights)) for x in inputs)


@cache
def fastest_exact_path() -> Operands:
    paths: list[Operands] = [BF16_DOT, PORTABLE] if HAS_BF16_DOT else [PORTABLE]
    for path in paths:
        if agrees_with_definition(path):
            return path
    raise Mismatch("This CPU's arithmetic fails the invariant engine's self-test. Use the reference engine.")
