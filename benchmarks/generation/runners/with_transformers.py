"""Stock transformers and peft, in left-padded batches of prompts of similar length."""

from typing import Any

import peft
import torch
import transformers

from benchmarks.generation.runners.timing import order, time_workloads

tokenizer: Any = transformers.AutoTokenizer.from_pretrained(order()["model"], padding_side="left")
model: Any = transformers.AutoModelForCausalLM.from_pretrained(order()["model"], dtype=order()["dtype"])


@torch.inference_mode()
def answer(conversations: list[Any], workload: dict[str, Any], adapter: str | None) -> list[tuple[str, int]]:
    tuned = peft.PeftModel.from_pretrained(model, adapter) if adapter else model
    texts = tokenizer.apply_chat_template(conversations, add_generation_prompt=True, tokenize=False)
    by_length, size, answers = sorted(texts, key=len), order()["batch_size"], {}
    for start in range(0, len(texts), size):
        batch = by_length[start : start + size]
        inputs = tokenizer(batch, add_special_tokens=False, padding=True, return_tensors="pt")
        made = tuned.generate(**inputs, do_sample=False, max_new_tokens=workload["max_new_tokens"])
        for text, row in zip(batch, made[:, inputs.input_ids.shape[1] :].tolist(), strict=True):
            count = row.index(tokenizer.eos_token_id) + 1 if tokenizer.eos_token_id in row else len(row)
            answers[text] = tokenizer.decode(row, skip_special_tokens=True), count
    return [answers[text] for text in texts]


time_workloads(answer)
