"""A step is: schedule, run the model, record the tokens."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pibench.engine.invariant.batch import pack
from pibench.engine.invariant.lora import read_loras
from pibench.engine.invariant.pages import Pages
from pibench.engine.invariant.scheduler import Chunk, Scheduler, pages_needed
from pibench.engine.invariant.states import States
from pibench.engine.invariant.support import model_obstacles
from pibench.engine.invariant.wiring import WiredModel
from pibench.engine.jobs import Job, Output, Tuning, require_finite
from pibench.engine.kernels import NO_ADAPTER, PAGE, Choices, Kernels, Memory
from pibench.engine.loading import load_model, read_config
from pibench.errors import BadInput

GIB = 2**30


def kernels_for(device: str, tuning: Tuning) -> Kernels:
    if device == "cuda":
        from pibench.engine.cuda.device import CudaKernels

        return CudaKernels()
    from pibench.engine.cpu.device import CpuKernels

    return CpuKernels(tuning.threads)


@contextmanager
def _torch_on_one_thread() -> Iterator[None]:
    """torch only adds residuals here. Its own threads would then spin on the cores that the kernels need."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class InvariantEngine:
    """One base, serving all its adapters unmerged."""

    def __init__(
        self, folder: Path, adapters: Sequence[Path], context_tokens: int, kernels: Kernels, tuning: Tuning
    ) -> None:
        config = read_config(folder)
        if obstacles := list(model_obstacles(config)):
            raise BadInput(f"The invariant engine cannot run {folder}. Use the reference engine.", obstacles)
        stock = load_model(folder, device=str(kernels.device))
        loras = {adapter: read_loras(adapter, config, stock) for adapter in adapters}
        self.adapter_tensors = {adapter: 2 * len(layers) for adapter, layers in loras.items()}
        self._adapter_numbers = {None: NO_ADAPTER} | {adapter: number for number, adapter in enumerate(loras)}
        self._kernels, self._model = kernels, WiredModel(stock, kernels, list(loras.values()))
        self._scheduler = self._plan_memory(context_tokens, tuning)
        self._traces: defaultdict[int, Any] | None = defaultdict(hashlib.sha256) if tuning.trace else None

    def _plan_memory(self, context_tokens: int, tuning: Tuning) -> Scheduler:
        """Recurrent states get at most half of the cache. By default a CPU's holds at least one context."""
        budget = int(tuning.cache_gib * GIB) if tuning.cache_gib else self._kernels.cache_bytes()
        batch_size, states = tuning.batch_size or self._kernels.batch_size, None
        if state_bytes := sum(layer.unit_bytes for layer in self._model.recurrent):
            slots = max(1, min(2 * batch_size, budget // 2 // state_bytes))
            states = States(slots, _allocate(self._model.recurrent, slots))
            budget -= slots * state_bytes
        self._page_bytes = sum(layer.unit_bytes for layer in self._model.paged)
        self._page_count = max(budget // self._page_bytes, 0)
        if not tuning.cache_gib and self._kernels.device.type == "cpu":
            self._page_count = max(self._page_count, -(-context_tokens // PAGE))
        pages = Pages(self._page_count, _allocate(self._model.paged, self._page_count))
        return Scheduler(pages, states, batch_size, self._kernels.step_tokens)

    def submit(self, job: Job) -> None:
        if job.pictures:
            raise BadInput("The invariant engine takes no images. Use the reference engine.")
        if pages_needed(job) > self._page_count:
            needed, there = (
                pages * self._page_bytes / GIB for pages in (pages_needed(job), self._page_count)
            )
            raise BadInput(
                f"One request needs {needed:.3g} GiB of cache, and {there:.3g} are there. Raise --cache-gib."
            )
        self._scheduler.add(job, self._adapter_numbers[job.adapter])

    @torch.inference_mode()
    @_torch_on_one_thread()
    def step(self) -> list[Output]:
        started = time.perf_counter()
        chunks = self._scheduler.schedule()
        batch = pack(chunks)
        self._kernels.begin(batch)
        tokens, positions = (
            torch.from_numpy(one).to(self._kernels.device) for one in (batch.tokens, batch.positions)
        )
        self._record(chunks, self._model(tokens, positions))
        ended = [sequence.output for sequence in self._scheduler.complete(chunks)]
        _share_out(chunks, time.perf_counter() - started)
        if self._traces is not None:
            for output in ended:
                output.logits_sha256 = self._traces.pop(id(output)).hexdigest()
        return ended

    def _record(self, chunks: list[Chunk], hidden: torch.Tensor) -> None:
        """Logits are computed only from each prompt's last token on."""
        rows, owners, wishes, first_row = [], [], [], 0
        for chunk in chunks:
            job = chunk.sequence.output.job
            for position in range(max(chunk.start, len(job.prompt) - 1), chunk.stop):
                index = position + 1 - len(job.prompt)
                rows.append(first_row + position - chunk.start)
                owners.append(chunk.sequence)
                wishes.append((job.forced[index] if job.forced else -1, job.temperature, job.uniform(index)))
            first_row += chunk.stop - chunk.start
        if not rows:
            return
        logits, vocabulary = self._model.head.padded(hidden[rows]), self._model.head.edges[-1]
        for row, sequence in enumerate(owners):
            if guide := sequence.output.job.guide:
                ruled_out = torch.from_numpy(guide(sequence.output.token_ids)).to(logits.device)
                logits[row, :vocabulary].masked_fill_(ruled_out, -torch.inf)
        choices = Choices(*(np.array(column) for column in zip(*wishes, strict=True)))
        tokens, logprobs = self._kernels.choose(logits, vocabulary, choices)
        require_finite(logprobs.ravel().tolist())
        for row, (sequence, token, (logprob, best)) in enumerate(
            zip(owners, tokens.tolist(), logprobs.tolist(), strict=True)
        ):
            output = sequence.output
            output.token_ids.append(token)
            output.logprobs.append(logprob)
            output.best_logprobs.append(best)
            if not output.job.forced:
                sequence.tokens.append(token)
            if self._traces is not None:
                self._traces[id(output)].update(logits[row, :vocabulary].cpu().numpy())


def _allocate(layers: Sequence[Memory], units: int) -> Callable[[int, int], None]:
    """Returns the way to copy one unit onto another, in all the layers."""
    arrays = [array for layer in layers for array in layer.allocate(units)]

    def copy(source: int, target: int) -> None:
        for array in arrays:
            array[target] = array[source]

    return copy


def _share_out(chunks: list[Chunk], seconds: float) -> None:
    each = seconds / sum(chunk.stop - chunk.start for chunk in chunks)
    for chunk in chunks:
        output = chunk.sequence.output
        if chunk.start < len(output.job.prompt):
            output.prefill_seconds += each * (chunk.stop - chunk.start)
        else:
            output.decode_seconds += each * (chunk.stop - chunk.start)
