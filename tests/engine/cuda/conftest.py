from contextlib import nullcontext
from importlib.util import find_spec

import pytest
import torch

# Triton exists only for Linux.
collect_ignore_glob = [] if find_spec("triton") else ["test_*.py"]


@pytest.fixture(scope="module")
def device():
    """A GPU if there is one, and otherwise the CPU with Triton's interpreter."""
    from tests.engine.cuda.interpreter import interpreted

    with nullcontext() if torch.cuda.is_available() else interpreted():
        yield "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="session")
def untested_kernels():
    """Makes kernels without their self-test, which takes seconds in the interpreter."""
    from pibench.engine.cuda import selftest
    from pibench.engine.cuda.device import CudaKernels

    def make(device):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(selftest, "require_sound", lambda _: None)
            return CudaKernels(device=device)

    return make


@pytest.fixture
def kernels(untested_kernels, device):
    return untested_kernels(device)
