"""Every supported architecture is accurate, and gives the same bits however its work is arranged."""

import pytest

from pibench.engine.jobs import Tuning
from pibench.engine.reference import ReferenceEngine
from tests.support.engines import bits, branching_jobs, errors_against_float32, forced, run, start
from tests.support.models import ARCHITECTURES, save_adapter, save_model


@pytest.fixture(scope="module", params=ARCHITECTURES)
def family(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    model = save_model(folder / "model", request.param)
    narrow = save_adapter(folder / "narrow", model, seed=2, r=3, target_modules=["v_proj", "up_proj"])
    return model, [save_adapter(folder / "wide", model), narrow]


@pytest.fixture(scope="module")
def alone(family):
    """Each job by itself on a cache that is never reused, with only its own adapter loaded."""
    model, adapters = family
    jobs, outputs = branching_jobs(18, [None, *adapters]), {}
    for adapter in (None, *adapters):
        engine = start(model, [adapter] if adapter else [], batch_size=1)
        for job in (job for job in jobs if job.adapter == adapter):
            engine._scheduler = engine._plan_memory(512, Tuning(cache_gib=0.01))
            outputs |= run(engine, [job])
    assert not any(output.cached_tokens for output in outputs.values())
    return jobs, outputs


def test_it_is_closer_to_float32_than_stock_bf16_is(family):
    model, adapters = family
    engine = start(model, adapters)
    for adapter in (None, *adapters):
        ours, stock = errors_against_float32(engine, model, adapter)
        assert ours < stock < 0.2


@pytest.mark.parametrize(
    "tuning",
    [{"batch_size": 48}, {"batch_size": 7, "threads": None}, {"batch_size": 5, "cache_gib": 0.003}],
    ids=str,
)
def test_batching_sharing_threads_and_eviction_change_no_bit(family, alone, tuning):
    jobs, expected = alone
    engine = start(*family, **tuning)
    first, again = run(engine, jobs[::-1]), run(engine, jobs)
    assert bits(first) == bits(again) == bits(expected)
    assert any(output.cached_tokens for output in (*first.values(), *again.values()))


def test_an_answer_scored_in_one_pass_has_the_bits_it_had_token_by_token(family, alone):
    _, expected = alone
    assert bits(run(start(*family), [forced(output) for output in expected.values()])) == bits(expected)


def test_the_reference_engine_agrees_up_to_rounding(family, alone):
    model, (adapter, _) = family
    ours = [output for output in alone[1].values() if output.job.adapter == adapter][:3]
    theirs = run(ReferenceEngine(model, adapter, "cpu", Tuning(threads=1)), [forced(one) for one in ours])
    for output in ours:
        assert output.logprobs == pytest.approx(theirs[output.job.key].logprobs, abs=0.4)
