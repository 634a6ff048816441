"""Before any answer is made, see that the kernels are accurate and invariant on this very device."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from pibench.engine.cuda import probes
from pibench.engine.kernels import PAGE, Batch, Indices, Kernels
from pibench.errors import Mismatch

# (sequence, start, stop)
Chunk = tuple[int, int, int]

_AT_ONCE = [[(sequence, 0, length) for sequence, length in enumerate(probes.LENGTHS)]]
# Tokens alone, chunks shorter than the convolution, cuts before and after a page's end, and other company.
_IN_PIECES = [
    [(2, 0, 1)],
    [(1, 0, 2), (2, 1, 17)],
    [(0, 0, 1)],
    [(0, 1, 2), (1, 2, 3), (2, 17, 63)],
    [(2, 63, 70)],
    [(2, 70, 71)],
    [(0, 2, 3), (1, 3, 5), (2, 71, 72)],
]
_ADVICE = "Use the reference engine, or the versions of torch and Triton that lock/cuda.txt names."


def require_sound(kernels: Kernels) -> None:
    for name, make in probes.AT_START_UP.items():
        try:
            found = list(faults(kernels, make(kernels)))
        except Exception as error:
            # Triton's compiler, ptxas, the C compiler and the driver each fail with types of their own.
            found = [f"it cannot run: {type(error).__name__}: {error}"]
        if found:
            raise Mismatch(
                f"On this GPU, the invariant engine's {name} fails its self-test. {_ADVICE}", found
            )


def faults(kernels: Kernels, probe: probes.Probe) -> Iterator[str]:
    units = np.arange(len(probes.LENGTHS))
    whole, pieces = _run(kernels, probe, _AT_ONCE, units), _run(kernels, probe, _IN_PIECES, np.roll(units, 1))
    error = ((whole - probe.expected).abs().amax(1) / probe.expected.abs().amax(1).clamp(min=1)).max().item()
    if not error <= probe.tolerance:
        yield f"it is inaccurate: the relative error is {error:.2g}, and {probe.tolerance:.2g} is allowed"
    if changed := int((whole.view(torch.int64) != pieces.view(torch.int64)).sum()):
        yield f"it is not invariant: {changed} of {whole.numel()} values change with the batch"


def _run(
    kernels: Kernels, probe: probes.Probe, steps: Sequence[Sequence[Chunk]], units: Indices
) -> torch.Tensor:
    out = torch.full_like(probe.expected, torch.nan)
    for chunks in steps:
        rows = np.concatenate([probes.ROWS[sequence][start:stop] for sequence, start, stop in chunks])
        kernels.begin(_batch(chunks, units))
        out[rows] = probe.run(rows).cpu().double()
    return out


def _batch(chunks: Sequence[Chunk], units: Indices) -> Batch:
    """`units` gives each sequence its place in memory, where its pages lie in falling order."""
    sequences, starts, stops = np.array(chunks).T
    counts, positions = stops - starts, np.concatenate([np.arange(start, stop) for _, start, stop in chunks])
    tables = (units[sequences, None] + 1) * probes.PAGES_EACH - 1 - np.arange(-(-stops.max() // PAGE))
    pages = tables[np.repeat(np.arange(len(chunks)), counts), positions // PAGE]
    return Batch(
        tokens=np.zeros_like(positions),
        positions=positions,
        slots=pages * PAGE + positions % PAGE,
        first_rows=counts.cumsum() - counts,
        counts=counts,
        adapters=np.array(probes.ADAPTERS)[sequences],
        states=units[sequences],
        tables=tables,
    )
