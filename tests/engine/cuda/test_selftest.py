"""The self-test passes sound kernels and refuses others, and `hardware` says what is missing."""

from importlib import metadata

import pytest
import torch

from pibench.engine import cuda
from pibench.engine.cuda import attention, probes, product, rowwise, selftest
from pibench.engine.cuda.device import CudaKernels
from pibench.errors import BadInput, Mismatch


def sabotage(monkeypatch, owner, name, change):
    sound = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: change(sound(*arguments)))


def one_bit_off_when_alone(out):
    return torch.nextafter(out, 2 * out) if len(out) == 1 else out


def test_every_kernel_is_accurate_and_invariant(device):
    assert CudaKernels(device=device).device.type == device


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (one_bit_off_when_alone, "not invariant"),
        (lambda out: out * 1.01, "inaccurate"),
        (lambda out: out * torch.nan, "inaccurate"),
        (lambda out: out.to("no such device"), "cannot run: RuntimeError"),
    ],
)
def test_a_sabotaged_kernel_is_refused_with_advice(device, monkeypatch, change, fault):
    sabotage(monkeypatch, product.Weights, "project", change)
    with pytest.raises(Mismatch, match=r"product fails its self-test\. Use the reference") as refusal:
        CudaKernels(device=device)
    assert [fault in problem for problem in refusal.value.problems] == [True]


def test_attention_whose_blocks_follow_the_chunks_is_found(kernels, monkeypatch):
    """The usual way to lose invariance: prefill and decode sum their keys in different blocks."""
    sound = attention.attend

    def attend(shape, x, *rest):
        monkeypatch.setattr(attention, "_KEY_ELEMENTS", (16 if len(x) == 1 else 64) * shape.size)
        return sound(shape, x, *rest)

    monkeypatch.setattr(attention, "attend", attend)
    (fault,) = selftest.faults(kernels, probes.attention(kernels, (1, 1), 32, 32))
    assert "not invariant" in fault


def test_a_token_that_is_off_by_one_is_found(kernels, monkeypatch):
    sabotage(monkeypatch, rowwise, "choose", lambda chosen: (chosen[0] + (chosen[0] > 90), chosen[1]))
    (fault,) = selftest.faults(kernels, probes.choice(kernels, 100))
    assert "inaccurate" in fault


@pytest.fixture
def an_h100(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "NVIDIA H100")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))


def test_hardware_names_what_the_bits_depend_on(an_h100):
    triton = metadata.version("triton")
    assert cuda.hardware() == {"gpu": "NVIDIA H100", "capability": "9.0", "triton": triton, "cuda": "13.0"}


@pytest.mark.parametrize(
    ("target", "value", "advice"),
    [
        ("torch.cuda.is_available", lambda: False, "no CUDA device"),
        ("torch.version.cuda", None, "NVIDIA GPU and a CUDA build"),
        ("torch.cuda.get_device_capability", lambda: (7, 5), "has 7.5. Use the reference engine"),
        ("importlib.metadata.version", lambda _: metadata.distribution("not-installed"), "needs Triton"),
    ],
)
def test_hardware_says_what_is_missing(an_h100, monkeypatch, target, value, advice):
    monkeypatch.setattr(target, value)
    with pytest.raises(BadInput, match=advice):
        cuda.hardware()
