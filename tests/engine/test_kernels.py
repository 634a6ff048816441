"""The CPU kernels against plain NumPy, and the AVX-512 forms against the portable ones."""

import json
import os
import platform
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import torch

from pibench.engine.cpu import packing, product, rowwise, selftest
from pibench.engine.cpu.target import HAS_BF16_DOT
from pibench.engine.invariant.rotary import cos_and_sin
from pibench.errors import Mismatch
from tests.support.engines import bits, branching_jobs, run, start
from tests.support.studies import ROOT

x86_only = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="compiles for x86")


def bf16(values):
    return torch.tensor(values, dtype=torch.float32).bfloat16()


def project(x, weights, entry=product.PLAIN, threads=1):
    packed = packing.pack(weights.view(torch.uint16).numpy())
    return product.project(x, *entry, packed, *product.NO_ADAPTERS, threads, selftest.PORTABLE)[
        :, : len(weights)
    ]


def test_a_product_has_exactly_the_defined_bits_which_a_plain_order_does_not():
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(53, 160)).astype(np.float32), bf16(random.normal(size=(70, 160)))
    found = project(x, weights)
    assert all(np.array_equal(project(x, weights, threads=shares), found) for shares in (2, 7, 200))
    rounded, wide = bf16(x).float().numpy(), weights.float().numpy()
    assert np.array_equal(found, selftest.defined_product(rounded, wide))
    assert not np.array_equal(found, selftest.defined_product(rounded[:, ::-1], wide[:, ::-1]))


def test_no_product_is_subnormal_so_flushing_cpus_agree():
    x, weights = np.full((1, 16), 2.0**-56, np.float32), bf16([[2.0**-56] * 16, [2.0**-80] * 16])
    kept, tiny_weight = project(x, weights)[0]
    tiny_input = project(x / 2**24, weights)[0, 0]
    assert (kept, tiny_weight, tiny_input) == (16 * 2.0**-112, 0, 0)


def test_the_start_up_check_refuses_arithmetic_that_differs(monkeypatch):
    monkeypatch.setattr(selftest, "defined_product", lambda x, weights: x @ weights.T)
    with pytest.raises(Mismatch, match="self-test"):
        selftest.fastest_exact_path.__wrapped__()


@pytest.mark.skipif(not HAS_BF16_DOT, reason="this CPU has no AVX-512 BF16")
def test_the_bf16_instruction_has_the_defined_bits():
    assert selftest.agrees_with_definition(selftest.BF16_DOT)


def test_norm_activation_and_rotary_match_float64():
    x = np.random.default_rng(1).normal(scale=30, size=(3, 64)).astype(np.float32)
    wide, weight = x.astype(np.float64), x[0].copy()
    norm = wide / np.sqrt((wide**2).mean(1, keepdims=True) + 0.5) * weight
    assert rowwise.rms_norm(x, weight, 0.5) == pytest.approx(norm, rel=1e-6)
    silu = wide[:, :32] / (1 + np.exp(-wide[:, :32])) * wide[:, 32:]
    gated = project(x, torch.eye(32).bfloat16(), (product.PLAIN[0], 0.0, 1.0, 0.0))
    assert gated == pytest.approx(bf16(silu).float().numpy(), rel=1e-5, abs=1e-12)
    normed = project(x, torch.eye(64).bfloat16(), (weight, 0.5, 0.0, 0.0))
    assert np.array_equal(normed, bf16(rowwise.rms_norm(x, weight, 0.5)).float().numpy())
    angles = np.linspace(0, 200_000, 999)
    assert np.stack(cos_and_sin(angles)) == pytest.approx(
        np.stack([np.cos(angles), np.sin(angles)]), abs=1e-9
    )


def choose(logits, temperature=0.0, uniforms=(0.0,)):
    rows = np.full((len(uniforms), 16), 99, np.float32)
    rows[:, : len(logits)] = logits
    tokens = np.full(len(rows), -1)
    logprobs = rowwise.choose(rows, len(logits), tokens, np.full(len(rows), temperature), np.array(uniforms))
    return tokens, logprobs


def test_greedy_takes_the_first_of_equal_logits_and_ignores_padding():
    tokens, logprobs = choose([1, 5, 5, -200])
    assert tokens.tolist() == [1]
    assert logprobs[0] == pytest.approx([5 - np.log(np.exp(1) + 2 * np.exp(5))] * 2, abs=1e-6)


def test_sampling_follows_the_tempered_distribution():
    logits = np.array([0.0, 1.0, -1.0, 0.5, -300])
    tokens, _ = choose(logits, 0.5, (np.arange(2000) + 0.5) / 2000)
    weights = np.exp(logits / 0.5)
    assert np.bincount(tokens, minlength=5) / 2000 == pytest.approx(weights / weights.sum(), abs=1e-3)


def in_another_process(script, cache, **environment):
    environment = os.environ | environment | {"XDG_CACHE_HOME": str(cache)}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        env=environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@x86_only
def test_the_fast_path_compiles_to_the_bf16_instruction_without_spilling(tmp_path):
    script = """
        import numba, numpy as np
        from pibench.engine.cpu.tile import multiply
        @numba.njit
        def one(x, weights, out, rows):
            multiply(rows, (x, 0, 64), (weights, 0, 0), (out, 0, 64), len(x), False)
        one.compile((numba.uint16[::1], numba.uint32[::1], numba.float32[::1], numba.int64))
        print(one.inspect_asm(one.signatures[0]))
    """
    features = "+avx2,+fma,+avx512f,+avx512vl,+avx512bw,+avx512dq,+avx512bf16"
    assembly = in_another_process(script, tmp_path, NUMBA_CPU_NAME="cooperlake", NUMBA_CPU_FEATURES=features)
    loops = [block for block in assembly.split(".LBB") if "vdpbf16ps" in block]
    assert {24, 20, 16, 12, 8, 4} <= {block.count("vdpbf16ps") for block in loops}
    assert not any("zmm" in line and "%rsp" in line for block in loops for line in block.splitlines())


def test_wide_tiles_with_the_bf16_instruction_give_the_portable_bits(tmp_path, llama, lora):
    script = f"""
        import runpy, sys
        sys.argv[1:] = [{str(llama)!r}, {str(lora)!r}]
        runpy.run_path("tests/engine/wide_tiles.py")
    """
    here = bits(run(start(llama, [lora]), branching_jobs(12, [None, lora])))
    assert in_another_process(script, tmp_path).strip() == json.dumps(here)
