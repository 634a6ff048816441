"""Shapes and inputs that the self-test does not try."""

from functools import partial

import numpy as np
import pytest
import torch

from pibench.engine.cuda import probes, selftest
from pibench.engine.cuda.device import _Memory
from pibench.engine.kernels import Choices, LowRank
from pibench.errors import BadInput

ODD_SHAPES = {
    "rank one": partial(probes.matrix, inputs=16, outputs=(1,), rank=1),
    "narrow norm": partial(probes.norm, width=48),
    "narrow gating": partial(probes.gating, width=48),
    "heads of 96": partial(probes.attention, heads=(3, 1), size=96, rotated=32, normed=False, window=1),
    "unequal delta heads": partial(probes.delta, heads=(2, 2), sizes=(48, 16)),
}


def choose(kernels, logits, token=-1, temperature=0.0, uniform=0.0):
    row = torch.tensor([logits], device=kernels.device)
    tokens, logprobs = kernels.choose(
        row, len(logits), Choices(*map(np.array, ([token], [temperature], [uniform])))
    )
    return tokens[0], logprobs[0]


@pytest.mark.parametrize("name", ODD_SHAPES)
def test_sizes_that_fill_no_tile_are_accurate_and_invariant(kernels, name):
    assert list(selftest.faults(kernels, ODD_SHAPES[name](kernels))) == []


@pytest.mark.parametrize(
    ("make", "pages_each"),
    [
        (partial(probes.attention, heads=(1, 1), size=32, rotated=32), probes.PAGES_EACH),
        (partial(probes.delta, heads=(1, 1), sizes=(128, 128)), 1),
    ],
    ids=["attention", "delta"],
)
def test_memory_past_2_to_the_31_elements_that_held_nan_changes_nothing(
    kernels, monkeypatch, make, pages_each
):
    """On a CPU, only the end that is used takes up any memory."""
    allocate, first = _Memory.allocate, 2**31 // (64 * 32 * 2 if pages_each > 1 else 128 * 128)

    def allocate_far(memory, units):
        allocate(memory, first * pages_each + units)
        assert memory._tensors[-1].numel() > 2**31
        for tensor in memory._tensors:
            tensor[-units:] = torch.nan
        far.append(memory._tensors[-1][-units:])

    far, steps = [], [[(0, 0, 2)], [(0, 2, 3), (1, 0, 5)]]
    near = selftest._run(kernels, make(kernels), steps, np.arange(2))[:8]
    monkeypatch.setattr(_Memory, "allocate", allocate_far)
    assert torch.equal(selftest._run(kernels, make(kernels), steps, first + np.arange(2))[:8], near)
    assert not far[0].isnan().all()


def test_the_last_rows_of_a_27b_head_are_reached_and_it_is_not_copied(kernels):
    head = torch.empty(262208, 5376, dtype=torch.bfloat16, device=kernels.device)
    head[-64:] = torch.arange(64)[:, None]
    layer = kernels.matrix([head], None)
    assert layer._weights.parts[0].data_ptr() == head.data_ptr()
    # The interpreter would take minutes for the other panels.
    layer._weights._panels = layer._weights._panels[-1:].clone()
    kernels.begin(selftest._batch([(0, 0, 2)], np.arange(1)))
    assert layer(torch.ones(2, 5376, device=kernels.device))[1, -64:].tolist() == [*range(0, 64 * 5376, 5376)]
    assert layer.rows(torch.tensor([262207])).unique().tolist() == [63]


def test_a_broken_adapter_leaves_the_other_rows_of_its_tile_alone(kernels):
    ones = partial(torch.ones, dtype=torch.bfloat16, device=kernels.device)
    low_rank = LowRank(ones(2, 1, 16), ones(2, 1).float(), ones(2, 1, 1))
    low_rank.up[1] = torch.nan
    kernels.begin(selftest._batch([(0, 0, 1), (1, 0, 1), (2, 0, 1)], np.arange(3)))
    out = kernels.matrix([ones(1, 16)], low_rank)(ones(3, 16).float())[:, 0]
    assert out[:2].tolist() == [16, 32] and out[2].isnan()


@pytest.mark.parametrize(("uniform", "token"), [(0.0, 1), (0.49, 1), (0.5, 2), (1 - 2**-53, 2)])
def test_sampling_never_takes_an_impossible_token(kernels, uniform, token):
    assert choose(kernels, [-np.inf, 1.0, 1.0, -np.inf], temperature=1.0, uniform=uniform)[0] == token


def test_the_smallest_temperature_is_greedy(kernels):
    assert choose(kernels, [1.0, 1.001, 0.0], temperature=5e-324, uniform=0.01)[0] == 1


@pytest.mark.parametrize("temperature", [0.0, 1.0])
@pytest.mark.parametrize("logits", [[np.nan] * 3, [0.0, np.nan, 1.0], [0.0, np.inf, 1.0]], ids=str)
def test_logits_that_are_not_finite_give_a_real_token_and_show_in_its_logprob(kernels, logits, temperature):
    token, logprobs = choose(kernels, logits, temperature=temperature)
    assert 0 <= token < 3 and not np.isfinite(logprobs).any()


def test_a_cache_that_does_not_fit_is_refused_with_advice(kernels, monkeypatch):
    def full(*shape, **options):
        raise torch.OutOfMemoryError

    memory = _Memory(kernels, [(1,)], torch.float32)
    monkeypatch.setattr(torch, "empty", full)
    with pytest.raises(BadInput, match="Lower --cache-gib"):
        memory.allocate(1)
