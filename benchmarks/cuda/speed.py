"""Speed and memory of both engines and of batched transformers, on a model with random weights.

    python -m benchmarks.cuda.speed SHAPE FOLDER

The model and an adapter (55 GB for a 27B shape) and results.json are saved in FOLDER/SHAPE. Exits with 1 if
the invariant engine's bits change with the batch size.
"""

import gc
import json
import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import peft
import torch
import transformers
from attrs import evolve, frozen

from benchmarks.cuda import shapes
from pibench.engine import cuda
from pibench.engine.cuda.device import CudaKernels
from pibench.engine.invariant.engine import InvariantEngine
from pibench.engine.jobs import Engine, Job, Output, Tuning
from pibench.engine.loading import load_model
from pibench.engine.reference import ReferenceEngine
from pibench.errors import PibenchError

GIB = 2**30
Answerer = Callable[[Sequence[Job]], list[Output]]


@frozen(kw_only=True)
class Workload:
    """`requests` is for each arm, and `alone` of them are used at batch 1. No prompts share a prefix."""

    requests: int = 64
    alone: int = 3
    prompt_tokens: int = 512
    new_tokens: int = 128
    context_tokens: int = 32768
    stock_batches: Sequence[int] = (8, 16, 32, 64)
    cache_gib: float | None = None


@frozen
class Bench:
    shape: str
    folder: Path
    device: str
    workload: Workload

    @property
    def model(self) -> Path:
        return self.folder / self.shape / "model"

    @property
    def adapter(self) -> Path:
        return self.folder / self.shape / "adapter"

    def save_weights(self) -> None:
        torch.manual_seed(0)
        with torch.device(self.device):
            loader: Any = transformers.AutoModelForCausalLM
            model = loader.from_config(shapes.config(self.shape), dtype=torch.bfloat16)
        model.save_pretrained(self.model, max_shard_size="5GB")
        lora = peft.LoraConfig(r=16, lora_alpha=4, target_modules="all-linear", init_lora_weights=False)
        peft.get_peft_model(model, lora).save_pretrained(str(self.adapter))

    def jobs(self, count: int, prompt_tokens: int) -> list[Job]:
        tokens = range(shapes.SHAPES[self.shape]["vocab_size"])
        return [
            Job(
                key=f"{arm}-{number}",
                prompt=random.Random(f"{number}-{prompt_tokens}").choices(tokens, k=prompt_tokens),
                max_new_tokens=self.workload.new_tokens,
                adapter=adapter,
            )
            for arm, adapter in (("base", None), ("lora", self.adapter))
            for number in range(count)
        ]

    def invariant(self, batch_size: int | None) -> Answerer:
        tuning = Tuning(batch_size=batch_size, cache_gib=self.workload.cache_gib)
        kernels, context = CudaKernels(batch_size, self.device), self.workload.context_tokens
        return partial(_answer, InvariantEngine(self.model, [self.adapter], context, kernels, tuning))

    def reference(self) -> Answerer:
        return partial(_answer, ReferenceEngine(self.model, self.adapter, self.device, Tuning()))

    def stock(self, batch_size: int) -> Answerer:
        base = load_model(self.model, self.device)
        base.generation_config = transformers.GenerationConfig()
        return partial(_generate, peft.PeftModel.from_pretrained(base, self.adapter).eval(), batch_size)

    def measure(self, start: Callable[[], Answerer], jobs: list[Job]) -> tuple[dict[str, Any], list[Output]]:
        gc.collect()
        torch.cuda.empty_cache()
        self._peak_gib()
        try:
            began = time.perf_counter()
            answer = start()
            # Kernels are compiled at their first use.
            answer([evolve(job, max_new_tokens=2) for job in self.jobs(1, 2)])
            figures = {"start_seconds": time.perf_counter() - began, "start_peak_gib": self._peak_gib()}
            began = time.perf_counter()
            outputs = answer(jobs)
        except torch.OutOfMemoryError:
            return {"out_of_memory": True}, []
        seconds, tokens = time.perf_counter() - began, sum(len(output.token_ids) for output in outputs)
        figures |= {"new_tokens": tokens, "tokens_per_second": tokens / seconds, "peak_gib": self._peak_gib()}
        return figures, outputs

    def _peak_gib(self) -> float | None:
        """Since the last call."""
        if self.device != "cuda":
            return None
        peak = torch.cuda.max_memory_allocated() / GIB
        torch.cuda.reset_peak_memory_stats()
        return peak


def _answer(engine: Engine, jobs: Sequence[Job]) -> list[Output]:
    for job in jobs:
        engine.submit(job)
    outputs: list[Output] = []
    while len(outputs) < len(jobs):
        outputs += engine.step()
    return outputs


def _generate(model: Any, batch_size: int, jobs: Sequence[Job]) -> list[Output]:
    """The prompts are equally long, so transformers spends nothing on padding."""
    outputs: list[Output] = []
    for adapter in dict.fromkeys(job.adapter for job in jobs):
        (model.base_model.enable_adapter_layers if adapter else model.base_model.disable_adapter_layers)()
        arm = [job for job in jobs if job.adapter == adapter]
        for first in range(0, len(arm), batch_size):
            some = arm[first : first + batch_size]
            prompts = torch.tensor([job.prompt for job in some], device=model.device)
            tokens = model.generate(
                input_ids=prompts,
                attention_mask=torch.ones_like(prompts),
                max_new_tokens=some[0].max_new_tokens,
            )
            outputs += map(Output, some, tokens[:, prompts.shape[1] :].tolist())
    return outputs


def compare(bench: Bench) -> dict[str, Any]:
    work = bench.workload
    many, few = bench.jobs(work.requests, work.prompt_tokens), bench.jobs(work.alone, work.prompt_tokens)
    longest = bench.jobs(1, work.context_tokens - work.new_tokens)[1:]
    cases: dict[str, tuple[Any, list[Job]]] = {
        "invariant": (partial(bench.invariant, None), many),
        "invariant, batch 1": (partial(bench.invariant, 1), few),
        "invariant, full context": (partial(bench.invariant, None), longest),
        "reference": (bench.reference, few),
        "reference, full context": (bench.reference, longest),
        "transformers, batch 1": (partial(bench.stock, 1), few),
    } | {f"transformers, batch {size}": (partial(bench.stock, size), many) for size in work.stock_batches}
    bench.save_weights()
    figures, bits = {}, {}
    for name, (start, jobs) in cases.items():
        figures[name], outputs = bench.measure(start, jobs)
        bits[name] = {output.job.key: (output.token_ids, output.logprobs) for output in outputs}
        click.echo(f"{name}: {figures[name]}", err=True)
    speeds = {name: one.get("tokens_per_second", 0) for name, one in figures.items()}
    peers = {
        "times_transformers_at_batch_1": speeds["transformers, batch 1"],
        "times_its_best_batch": max(speeds[name] for name in speeds if name.startswith("transformers")),
    }
    alone = bits["invariant, batch 1"]
    return {
        "cases": figures,
        "equal_bits": bool(alone) and alone.items() <= bits["invariant"].items(),
        **{name: speeds["invariant"] / speed for name, speed in peers.items() if speed},
    }


@click.command(help=__doc__)
@click.argument("shape", type=click.Choice(list(shapes.SHAPES)))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(shape: str, folder: Path) -> None:
    try:
        versions = {"torch": torch.__version__, "transformers": transformers.__version__}
        results = {"format": 1, "shape": shape, "hardware": cuda.hardware() | versions}
        results |= compare(Bench(shape, folder, "cuda", Workload()))
    except PibenchError as error:
        raise click.ClickException(str(error)) from None
    (folder / shape / "results.json").write_text(text := json.dumps(results, indent=2))
    click.echo(text)
    raise SystemExit(0 if results["equal_bits"] else 1)


if __name__ == "__main__":
    main()
