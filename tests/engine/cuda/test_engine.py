"""The whole engine on these kernels. The models are smaller than the CPU's, for the interpreter is slow."""

import random

import pytest

from pibench.engine.jobs import Job
from tests.support.engines import bits, errors_against_float32, forced, run, start
from tests.support.models import save_adapter, save_model

SMALL = {"hidden_size": 64, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1}
CHANGES = {
    "llama": {"num_hidden_layers": 1},
    "gemma3_text": {"sliding_window": 20},
    "qwen3_5_text": {
        "num_hidden_layers": 2,
        "layer_types": ["linear_attention", "full_attention"],
        "linear_num_value_heads": 1,
    },
}


@pytest.fixture(scope="module", params=CHANGES)
def family(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    model = save_model(folder / "model", request.param, **SMALL | CHANGES[request.param])
    narrow = save_adapter(folder / "narrow", model, seed=2, r=3, target_modules=["v_proj", "up_proj"])
    return model, [save_adapter(folder / "wide", model), narrow]


def test_it_is_closer_to_float32_than_stock_bf16_is(family, kernels):
    model, (adapter, _) = family
    engine = start(model, [adapter], kernels, cache_gib=0.001)
    ours, stock = errors_against_float32(engine, model, adapter, length=64)
    assert ours < stock < 0.2


def test_batching_chunking_sharing_and_scoring_change_no_bit(family, kernels):
    model, (wide, narrow) = family
    stem = random.Random(0).choices(range(4, 260), k=66)
    jobs = [
        Job(key="long", prompt=stem, max_new_tokens=2, adapter=wide),
        Job(key="base", prompt=stem[:3], max_new_tokens=2, temperature=0.8),
        Job(key="narrow", prompt=stem[:5], max_new_tokens=1, adapter=narrow),
    ]
    alone = {}
    for job in jobs:
        adapters = [job.adapter] if job.adapter else []
        alone |= run(start(model, adapters, kernels, batch_size=1, cache_gib=0.001), [job])
    kernels.step_tokens = 40
    engine = start(model, [narrow, wide], kernels, cache_gib=0.002)
    assert bits(run(engine, jobs)) == bits(alone)
    scored = run(engine, [forced(output) for output in alone.values()])
    assert bits(scored) == bits(alone)
    assert scored["long"].cached_tokens >= 64
