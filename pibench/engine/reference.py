"""Stock transformers and peft: SDPA, one request at a time."""

import copy
import functools
import hashlib
import os
import time
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessor, LogitsProcessorList

from pibench import environment
from pibench.engine.jobs import Job, Output, Tuning, require_finite
from pibench.engine.loading import (
    load_model,
    read_adapter_tensors,
    read_config,
    require_all_applied,
    trained_with_vision,
)
from pibench.errors import BadInput


def hardware(device: str, tuning: Tuning) -> dict[str, str]:
    """What this engine's bits depend on, apart from library versions."""
    if device == "cpu":
        threads = str(tuning.threads or torch.get_num_threads())
        return {"cpu": environment.cpu(), "isa": torch.backends.cpu.get_cpu_capability(), "threads": threads}
    if not torch.cuda.is_available():
        raise BadInput('The protocol asks for "device": "cuda", and torch finds no CUDA device here.')
    return {"gpu": torch.cuda.get_device_name(), "cuda": str(torch.version.cuda)}


class _Chooser(LogitsProcessor):
    """Sees each step's logits, notes them, and leaves `generate` only the token that the job chooses."""

    def __init__(self, output: Output, trace: bool) -> None:
        self.output, self.digest = output, hashlib.sha256() if trace else None
        self.started = time.perf_counter()

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        output, job, logits = self.output, self.output.job, scores[0].cpu()
        if not output.logprobs:
            output.prefill_seconds = time.perf_counter() - self.started
        if job.guide:
            logits = logits.masked_fill(
                torch.from_numpy(job.guide(input_ids[0, len(job.prompt) :].tolist())), -torch.inf
            )
        if self.digest:
            self.digest.update(logits.numpy())
        logprobs, token = logits.log_softmax(-1), logits.argmax()
        require_finite([logprobs[token].item()])
        if job.temperature:
            cumulative = (logits.double() / job.temperature).softmax(-1).cumsum(-1)
            token = (cumulative[:-1] <= job.uniform(len(output.logprobs)) * cumulative[-1]).sum()
        output.logprobs.append(logprobs[token].item())
        output.best_logprobs.append(logprobs.max().item())
        only_that = torch.full_like(scores, -torch.inf)
        only_that[0, token] = 0
        return only_that


class ReferenceEngine:
    def __init__(self, folder: Path, adapter: Path | None, device: str, tuning: Tuning) -> None:
        if tuning.batch_size not in (None, 1) or tuning.cache_gib is not None:
            raise BadInput(
                "The reference engine runs one request at a time: drop --batch-size and --cache-gib."
            )
        if tuning.threads:
            torch.set_num_threads(tuning.threads)
        # cuBLAS repeats its results only with a fixed workspace.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        saved = read_adapter_tensors(adapter) if adapter else {}
        config = read_config(folder)
        self._sees = trained_with_vision(config, saved) if adapter else hasattr(config, "vision_config")
        self._model = load_model(folder, device, self._sees)
        self._encoded: Any = None
        if self._sees:
            self._encode_images_once(self._model.base_model)
        # `generate` fills every unset field from the model's own config, which may sample.
        self._model.generation_config = GenerationConfig()
        if adapter:
            self._model = _with_adapter(self._model, adapter, saved)
        self.adapter_tensors = {adapter: len(saved)} if adapter else {}
        self._device, self._trace = device, tuning.trace
        self._queues: dict[object, deque[Job]] = {}

    def _encode_images_once(self, body: Any) -> None:
        """The vision tower's output is kept while jobs with the same images follow each other."""
        if (encode := getattr(body, "get_image_features", None)) is None:
            return

        @functools.wraps(encode)
        def once(*arguments: Any, **options: Any) -> Any:
            if self._encoded is None:
                self._encoded = encode(*arguments, **options)
            return copy.deepcopy(self._encoded)

        body.get_image_features = once

    def submit(self, job: Job) -> None:
        if job.pictures and not self._sees:
            raise BadInput("This model takes no images, or its adapter was trained on its text part alone.")
        self._queues.setdefault((job.pictures and job.pictures.names, job.adapter), deque()).append(job)

    def _next_job(self) -> Job:
        while not self._queues[first := next(iter(self._queues))]:
            del self._queues[first]
            self._encoded = None
        return self._queues[first].popleft()

    def _inputs(self, job: Job, more_tokens: list[int]) -> dict[str, Any]:
        """Whatever the processor gives for each token is zero for text."""
        tokens = torch.tensor([[*job.prompt, *more_tokens]])
        inputs = dict(job.pictures.inputs()) if job.pictures else {}
        for name in inputs.keys() & {"token_type_ids", "mm_token_type_ids"}:
            inputs[name] = torch.nn.functional.pad(inputs[name], (0, len(more_tokens)))
        inputs |= {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
        return {name: tensor.to(self._device) for name, tensor in inputs.items()}

    def step(self) -> list[Output]:
        job = self._next_job()
        base_only = (
            self._model.disable_adapter() if self.adapter_tensors and not job.adapter else nullcontext()
        )
        with torch.no_grad(), _deterministic(), base_only:
            output = self._score(job) if job.forced else self._generate(job)
        require_finite(output.logprobs)
        return [output]

    def _generate(self, job: Job) -> Output:
        output = Output(job)
        chooser = _Chooser(output, self._trace)
        ends = sorted(job.end_tokens) or None
        greedy = GenerationConfig(
            do_sample=False, num_beams=1, max_new_tokens=job.max_new_tokens, eos_token_id=ends
        )
        tokens = self._model.generate(
            **self._inputs(job, []),
            generation_config=greedy,
            logits_processor=LogitsProcessorList([chooser]),
        )
        output.token_ids = tokens[0, len(job.prompt) :].tolist()
        output.decode_seconds = time.perf_counter() - chooser.started - output.prefill_seconds
        output.logits_sha256 = chooser.digest.hexdigest() if chooser.digest else None
        return output

    def _score(self, job: Job) -> Output:
        started, forced = time.perf_counter(), list(job.forced)
        logits = self._model(
            **self._inputs(job, forced[:-1]), logits_to_keep=len(forced), use_cache=False
        ).logits[0]
        logprobs = logits.float().log_softmax(-1)
        chosen, best = logprobs[range(len(forced)), forced].tolist(), logprobs.amax(-1).tolist()
        return Output(job, forced, chosen, best, prefill_seconds=time.perf_counter() - started)


def _with_adapter(model: Any, folder: Path, saved: dict[str, torch.Tensor]) -> Any:
    import peft

    try:
        with warnings.catch_warnings(action="ignore"):
            tuned = peft.PeftModel.from_pretrained(model, folder, local_files_only=True)
    except (ValueError, RuntimeError, TypeError, KeyError) as error:
        raise BadInput(f"The adapter {folder} does not fit this model: {str(error)[:600]}") from None
    # Trainers may save the embeddings too, and peft loads them when they are there.
    needed = peft.get_peft_model_state_dict(tuned, save_embedding_layers=False).keys()
    allowed = peft.get_peft_model_state_dict(tuned, save_embedding_layers=True).keys()
    require_all_applied(folder, saved, needed | (allowed & saved.keys()))
    return tuned.eval()


@contextmanager
def _deterministic() -> Iterator[None]:
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before)
