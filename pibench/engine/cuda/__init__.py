"""Triton kernels in which every output has one order of summation.

Tile sizes follow from the model's shapes alone, and a batch changes only the grid and the contents of
tensors, so every batch runs the same machine code. There is no autotuning, no atomic and no cuBLAS.
"""

from importlib import metadata

import torch

from pibench.errors import BadInput

# Ampere, the first with bf16 tensor cores.
_OLDEST_CAPABILITY = (8, 0)


def hardware() -> dict[str, str]:
    """What these kernels' bits depend on."""
    if torch.version.cuda is None or not torch.cuda.is_available():
        raise BadInput(
            f'The protocol asks for "device": "cuda", and torch {torch.__version__} finds no CUDA device '
            "here. Use a machine with an NVIDIA GPU and a CUDA build of torch (PIBENCH_VARIANT=cuda)."
        )
    name, (major, minor) = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
    if (major, minor) < _OLDEST_CAPABILITY:
        raise BadInput(
            f"The invariant engine needs compute capability 8.0 or later, and the {name} has "
            f"{major}.{minor}. Use the reference engine."
        )
    try:
        triton = metadata.version("triton")
    except metadata.PackageNotFoundError:
        raise BadInput(
            "The invariant engine needs Triton on a GPU, and it is not installed. It comes with the CUDA "
            "build of torch for Linux (PIBENCH_VARIANT=cuda). Elsewhere, use the reference engine."
        ) from None
    return {"gpu": name, "capability": f"{major}.{minor}", "triton": triton, "cuda": torch.version.cuda}
