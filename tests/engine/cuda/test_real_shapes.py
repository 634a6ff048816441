"""The 27B models, wired by the engine on tensors that have shapes and no memory."""

import numpy as np
import pytest
import torch
import transformers
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import JITFunction, create_function_from_signature

from benchmarks.cuda import shapes
from pibench.engine.cuda import rowwise
from pibench.engine.invariant.lora import Lora
from pibench.engine.invariant.wiring import WiredModel
from pibench.engine.kernels import NO_ADAPTER, PAGE, Batch, Choices

GIB = 2**30
# The most that one block may have, by compute capability.
SHARED_BYTES = {80: 163 * 1024, 90: 227 * 1024}
# Enough to have every type of layer.
LAYERS = {"gemma-27b": 6, "qwen-27b": 4}
KERNELS = {"_project", "_shrink", "_rms_norm", "_gated", "_choose", "_remember", "_attend"}
DELTA_KERNELS = {"_convolve", "_keep_history", "_recur"}


def stock_model(name, **changes):
    with torch.device("meta"):
        stock = transformers.AutoModelForCausalLM.from_config(
            shapes.config(name, **changes), dtype=torch.bfloat16
        )
    for layer in stock.modules():
        if hasattr(layer, "A_log"):
            layer.A_log = torch.nn.Parameter(torch.zeros(layer.A_log.shape))
    return stock.eval().requires_grad_(False)


def batch(counts, start, adapter):
    counts, positions = np.array(counts), np.concatenate([start + np.arange(count) for count in counts])
    return Batch(
        tokens=positions,
        positions=positions,
        slots=positions,
        first_rows=counts.cumsum() - counts,
        counts=counts,
        adapters=np.full(len(counts), adapter),
        states=np.arange(len(counts)),
        tables=np.zeros((len(counts), positions.max() // PAGE + 1), np.int64),
    )


def launches(kernels, name, step, rank=16):
    """Each distinct piece of code that a step launches, as Triton's own binder tells them apart."""
    stock, found = stock_model(name, num_hidden_layers=LAYERS[name]), {}
    adapter = {
        path: Lora(torch.zeros(rank, layer.in_features), torch.zeros(layer.out_features, rank), 1.0)
        for path, layer in stock.named_modules()
        if isinstance(layer, torch.nn.Linear) and path.startswith("model.layers.0.")
    }
    model = WiredModel(stock, kernels, [adapter])
    for layer in model.paged + model.recurrent:
        layer.allocate(600)

    def note(kernel, *arguments, grid, warmup, **options):
        assert 0 < grid[0] < 2**31 and all(0 < side < 2**16 for side in grid[1:])
        backend = make_backend(GPUTarget("cuda", 80, 32))
        bound = create_function_from_signature(kernel.signature, kernel.params, backend)(
            *arguments, **options
        )
        found[kernel.__name__, str(bound[1:])] = (kernel, bound)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(JITFunction, "run", note)
        kernels.begin(step)
        logits = model.head.padded(model(torch.from_numpy(step.tokens), torch.from_numpy(step.positions)))
        rowwise.choose(logits, logits.shape[1], Choices(step.tokens, step.tokens / 2, step.tokens / 2))
    return found


@pytest.fixture(scope="module", params=LAYERS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def usual(untested_kernels, name):
    return launches(untested_kernels("meta"), name, batch([7, 30], 100, 0))


def test_no_batch_and_no_adapter_changes_the_code_that_runs(untested_kernels, name, usual):
    # Triton would specialise on an integer that is 1, or a multiple of 16.
    for step, rank in [(batch([1], 0, NO_ADAPTER), 1), (batch([64] * 16, 960, 0), 128)]:
        assert launches(untested_kernels("meta"), name, step, rank).keys() <= usual.keys()


@pytest.mark.parametrize("capability", SHARED_BYTES)
def test_every_kernel_compiles_and_fits_shared_memory(name, usual, capability):
    assert {kernel for kernel, _ in usual} == KERNELS | (DELTA_KERNELS if name == "qwen-27b" else set())
    target = GPUTarget("cuda", capability, 32)
    for kernel, (arguments, specialisation, given) in usual.values():
        options, *source = kernel._pack_args(make_backend(target), given, arguments, specialisation, given)
        compiled = triton.compile(ASTSource(kernel, *source), target, vars(options))
        assert compiled.asm["cubin"] and compiled.metadata.shared <= SHARED_BYTES[capability]
        assert not options.enable_fp_fusion
        assert "tt.atomic" not in compiled.asm["ttir"]
        if kernel.__name__ in ("_project", "_shrink", "_attend"):
            assert "mma" in compiled.asm["ptx"] and "cp.async" in compiled.asm["ptx"]


def test_a_context_of_32768_tokens_fits_an_80_gb_card(untested_kernels, name, monkeypatch):
    stock, kernels = stock_model(name), untested_kernels("meta")
    weights = sum(weight.nbytes for weight in stock.parameters())
    model = WiredModel(stock, kernels, [])
    context = sum(layer.unit_bytes for layer in model.paged) * 32768 // PAGE
    state = sum(layer.unit_bytes for layer in model.recurrent)
    # The figures of docs/cuda.md.
    assert [size / GIB for size in (weights, kernels.headroom_bytes(), context, state)] == pytest.approx(
        {"gemma-27b": [50.31, 3.25, 15.5, 0], "qwen-27b": [50.10, 3.13, 2.0, 0.146]}[name], abs=0.005
    )
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (76 * GIB - weights, 80 * GIB))
    assert kernels.cache_bytes() == 76 * GIB - weights - kernels.headroom_bytes()
    assert kernels.cache_bytes() > (2 * context if state else context)
