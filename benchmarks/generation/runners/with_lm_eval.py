"""lm-eval's whole evaluation, from loading the model to scoring, on a task made of the prompts."""

from typing import Any

import datasets
import lm_eval  # type: ignore[import-not-found]
import transformers

from benchmarks.generation.runners.timing import order, time_workloads


def answer(conversations: list[Any], workload: dict[str, Any], adapter: str | None) -> list[tuple[str, int]]:
    questions = datasets.Dataset.from_list(
        [{"question": one[-1]["content"], "answer": ""} for one in conversations]
    )
    task = {
        "task": "prompts",
        "custom_dataset": lambda **_: {"test": questions},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "question",
        "doc_to_target": "answer",
        "generation_kwargs": {"until": [], "do_sample": False, "max_gen_toks": workload["max_new_tokens"]},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    results = lm_eval.simple_evaluate(
        model="hf",
        model_args={"pretrained": order()["model"], "dtype": order()["dtype"], "peft": adapter},
        tasks=[task],
        device="cpu",
        batch_size=order()["batch_size"],
        apply_chat_template=True,
        system_instruction=conversations[0][0]["content"],
    )
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(order()["model"])
    texts = [sample["resps"][0][0] for sample in results["samples"]["prompts"]]
    return [(text, len(tokenizer.encode(text))) for text in texts]


time_workloads(answer)
