from benchmarks.cuda import speed


def test_the_benchmark_runs_every_case_on_a_tiny_model(tmp_path, device, monkeypatch):
    monkeypatch.setattr("pibench.engine.cuda.selftest.require_sound", lambda _: None)
    workload = speed.Workload(
        requests=2,
        alone=1,
        prompt_tokens=5,
        new_tokens=2,
        context_tokens=20,
        stock_batches=[2],
        cache_gib=1e-4,
    )
    results = speed.compare(speed.Bench("tiny", tmp_path, device, workload))
    assert [case["new_tokens"] for case in results["cases"].values()] == [8, 4, 2, 4, 2, 4, 8]
    assert results["equal_bits"]
    assert results["times_transformers_at_batch_1"] >= results["times_its_best_batch"] > 0
