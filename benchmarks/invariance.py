"""`python -m benchmarks.invariance`: the same logits however a run is arranged, and how accurate they are."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import click

from benchmarks.generation.workloads import SMALL
from tools.install import ROOT

ADAPTER = ROOT / "data/adapters/135m-domain"
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
_ANSWERS_AGAINST_FLOAT32 = 6


def generate(
    folder: Path, lines: list[bytes], *options: str, kill: bool = False, **settings: str
) -> dict[str, Any]:
    prompts, out = folder / "prompts.jsonl", folder / "answers.jsonl"
    prompts.write_bytes(b"\n".join(lines))
    command = [sys.executable, "-m", "pibench", "generate", str(prompts), "--out", str(out), "--trace"]
    command += ["--model", SMALL[0], "--revision", SMALL[1], "--adapter", str(ADAPTER)]
    command += ["--engine", "invariant", *options]
    if kill:
        journal = folder / "answers.jsonl.unfinished/records.jsonl"
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not (
                journal.exists() and journal.read_bytes().count(b"\n") > 10
            ):
                time.sleep(0.1)
            process.kill()
    done = subprocess.run(command, env=os.environ | settings, check=True, capture_output=True, text=True)
    if kill != ("Resuming" in done.stderr):
        sys.exit(f"The run did not resume as it should have:\n{done.stderr}")
    return {answer["id"]: answer for answer in map(json.loads, out.read_bytes().splitlines())}


def print_accuracy(lines: list[bytes], answers: dict[str, Any]) -> None:
    import peft
    import torch
    import transformers

    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(SMALL[0], revision=SMALL[1])
    chosen = [json.loads(line) for line in lines[:: len(lines) // _ANSWERS_AGAINST_FLOAT32 + 1]]

    @torch.inference_mode()
    def stock(dtype: torch.dtype) -> torch.Tensor:
        base = transformers.AutoModelForCausalLM.from_pretrained(SMALL[0], revision=SMALL[1], dtype=dtype)
        model, found = peft.PeftModel.from_pretrained(base, ADAPTER), []
        for line in chosen:
            prompt = tokenizer.apply_chat_template(line["messages"], add_generation_prompt=True)["input_ids"]
            tokens = answers[line["id"]]["token_ids"]
            logits = model(torch.tensor([prompt + tokens[:-1]]), logits_to_keep=len(tokens)).logits[0]
            found.append(logits.float().log_softmax(-1)[range(len(tokens)), tokens])
        return torch.cat(found)

    exact = stock(torch.float32)
    ours = torch.tensor([logprob for line in chosen for logprob in answers[line["id"]]["logprobs"]])
    print(f"\nLog-probabilities against float32, over {len(exact)} tokens:")
    for name, logprobs in (("invariant", ours), ("stock BF16", stock(torch.bfloat16))):
        errors = (logprobs - exact).abs()
        print(f"  {name}: mean error {errors.mean():.4f}, largest {errors.max():.3f}")


@click.command()
@click.option(
    "--prompts",
    type=click.Path(exists=True, path_type=Path),
    default=ROOT.parent / "shared/bench/prompts.jsonl",
)
@click.option("--max-new-tokens", default="32", show_default=True)
def main(prompts: Path, max_new_tokens: str) -> None:
    lines, budget = prompts.read_bytes().splitlines(), ("--max-new-tokens", max_new_tokens)
    shuffled = random.Random(0).sample(lines, len(lines))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first = generate(folder, lines, *budget, "--batch-size", "48", "--threads", "2")

        def equal(title: str, some: list[bytes], *options: str, **others: Any) -> bool:
            again = generate(folder, some, *budget, *options, **others)
            count = sum(
                answer["logits_sha256"] == first[key]["logits_sha256"] for key, answer in again.items()
            )
            print(
                f"{title}: {count} of {len(again)} logits digests equal those at batch 48 on 2 threads",
                flush=True,
            )
            return count == len(again)

        same = [
            equal("batch 1, 1 thread", lines, "--batch-size", "1", "--threads", "1"),
            equal("batch 7, shuffled, 2 threads", shuffled, "--batch-size", "7", "--threads", "2"),
            equal("compiled for Haswell (AVX2)", lines, **AVX2),
            equal("kill -9 and resume, batch 16", shuffled, "--batch-size", "16", kill=True),
            not equal("control, the reference engine", lines[:1], "--engine", "reference"),
        ]
    print_accuracy(lines, first)
    sys.exit(not all(same))


if __name__ == "__main__":
    main()
