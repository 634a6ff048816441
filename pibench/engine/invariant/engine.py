"""A step is: schedule, run the model, record the tokens."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch

from pibench.engine.invariant.batch import pack
from pibench.engine.invariant.cache import ATTENTION, PagedCache, page_bytes
from pibench.engine.invariant.layers import Context
from pibench.engine.invariant.lora import read_loras
from pibench.engine.invariant.scheduler import Chunk, Scheduler, pages_needed
from pibench.engine.invariant.selftest import fastest_exact_path
from pibench.engine.invariant.support import model_obstacles
from pibench.engine.invariant.wiring import rewire
from pibench.engine.jobs import Job, Output, Tuning, require_finite
from pibench.engine.kernels import rowwise
from pibench.engine.kernels.attention import PAGE
from pibench.engine.kernels.target import Floats
from pibench.engine.loading import load_model, read_config
from pibench.errors import BadInput

BATCH_SIZE = 64
CACHE_GIB = 1.0
GIB = 2**30


class InvariantEngine:
    """One base, serving all its adapters unmerged. By default the cache holds at least one full context."""

    def __init__(self, folder: Path, adapters: Sequence[Path], context_tokens: int, tuning: Tuning) -> None:
        config = read_config(folder)
        if obstacles := list(model_obstacles(config)):
            raise BadInput(f"The invariant engine cannot run {folder}. Use the reference engine.", obstacles)
        threads = _use_threads(tuning.threads)
        self._context = Context(fastest_exact_path(), threads)
        model = load_model(folder, attn_implementation=ATTENTION)
        loras = {adapter: read_loras(adapter, model) for adapter in adapters}
        self.adapter_tensors = {adapter: 2 * len(layers) for adapter, layers in loras.items()}
        self._adapter_numbers = {adapter: number for number, adapter in enumerate(loras)}
        self._head = rewire(model, self._context, list(loras.values()))
        self._body = model.model

        self._page_bytes = page_bytes(config)
        self._page_count = int((tuning.cache_gib or CACHE_GIB) * GIB) // self._page_bytes
        if tuning.cache_gib is None:
            self._page_count = max(self._page_count, -(-context_tokens // PAGE))
        self._cache = PagedCache(self._context, config, self._page_count)
        self._scheduler = Scheduler(self._page_count, tuning.batch_size or BATCH_SIZE, self._cache.copy_page)
        self._traces: defaultdict[int, Any] | None = defaultdict(hashlib.sha256) if tuning.trace else None

    def submit(self, job: Job) -> None:
        if pages_needed(job) > self._page_count:
            needed = pages_needed(job) * self._page_bytes / GIB
            raise BadInput(f"One request needs a cache of {needed:.3g} GiB. Raise --cache-gib.")
        self._scheduler.add(job, self._adapter_numbers[job.adapter] if job.adapter else None)

    def step(self) -> list[Output]:
        started = time.perf_counter()
        chunks = self._scheduler.schedule()
        self._record(chunks, self._run(chunks))
        ended = [sequence.output for sequence in self._scheduler.complete(chunks)]
        self._share_out(chunks, time.perf_counter() - started)
        if self._traces is not None:
            for output in ended:
                output.logits_sha256 = self._traces.pop(id(output)).hexdigest()
        return ended

    @torch.inference_mode()
    def _run(self, chunks: list[Chunk]) -> Floats:
        """The last layer's state of every token."""
        batch = self._context.batch = pack(chunks)
        hidden: Floats = self._body(
            input_ids=torch.from_numpy(batch.tokens[None]),
            position_ids=torch.from_numpy(batch.positions[None]),
            use_cache=False,
            paged_cache=self._cache,
        ).last_hidden_state.numpy()[0]
        return hidden

    def _record(self, chunks: list[Chunk], hidden: Floats) -> None:
        """Logits are computed only from each prompt's last token on."""
        rows, owners, wanted, first_row = [], [], [], 0
        for chunk in chunks:
            job = chunk.sequence.output.job
            for position in range(max(chunk.start, len(job.prompt) - 1), chunk.stop):
                rows.append(first_row + position - chunk.start)
                owners.append(chunk.sequence)
                wanted.append(job.forced[position + 1 - len(job.prompt)] if job.forced else -1)
            first_row += chunk.stop - chunk.start
        if not rows:
            return
        logits, vocabulary, tokens = self._head(hidden[rows]), self._head.edges[-1], np.array(wanted)
        logprobs = rowwise.choose(logits, vocabulary, tokens)
        require_finite(logprobs.flat)
        for sequence, row, token, (logprob, best) in zip(
            owners, logits, tokens.tolist(), logprobs.tolist(), strict=True
        ):
            output = sequence.output
            output.token_ids.append(token)
            output.logprobs.append(logprob)
            output.best_logprobs.append(best)
            if not output.job.forced:
                sequence.tokens.append(token)
            if self._traces is not None:
                self._traces[id(output)].update(row[:vocabulary])

    @staticmethod
    def _share_out(chunks: list[Chunk], seconds: float) -> None:
        each = seconds / sum(chunk.stop - chunk.start for chunk in chunks)
        for chunk in chunks:
            output = chunk.sequence.output
            if chunk.start < len(output.job.prompt):
                output.prefill_seconds += each * (chunk.stop - chunk.start)
            else:
                output.decode_seconds += each * (chunk.stop - chunk.start)


def _use_threads(asked: int | None) -> int:
    available: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    if asked and asked > available:
        raise BadInput(f"--threads is {asked}, and only {available} are available.")
    threads = asked or min(available, torch.get_num_threads())
    numba.set_num_threads(threads)  # type: ignore[no-untyped-call]
    torch.set_num_threads(threads)
    return threads
