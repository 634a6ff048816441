"""Compiled vLLM with prefix caching. An adapter has been merged into the model beforehand."""

from typing import Any

from benchmarks.generation.runners.timing import order, time_workloads

if __name__ == "__main__":  # vLLM's workers import this file too.
    import vllm  # type: ignore[import-not-found]

    engine = vllm.LLM(
        order()["model"], dtype=order()["dtype"], enable_prefix_caching=True, disable_log_stats=True
    )

    def answer(conversations: list[Any], workload: dict[str, Any], _: str | None) -> list[tuple[str, int]]:
        settings = vllm.SamplingParams(
            temperature=workload["temperature"], max_tokens=workload["max_new_tokens"]
        )
        outputs = [one.outputs[0] for one in engine.chat(conversations, settings, use_tqdm=False)]
        return [(output.text, len(output.token_ids)) for output in outputs]

    time_workloads(answer)
