"""Apple's MLX, through mlx-lm and mlx-vlm: one request at a time."""

import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np

from pibench.engine.jobs import Job, Output, Tuning, require_finite
from pibench.engine.loading import read_config
from pibench.errors import BadInput


class MlxEngine:
    def __init__(self, folder: Path, tuning: Tuning) -> None:
        if tuning.batch_size not in (None, 1) or tuning.cache_gib or tuning.trace:
            raise BadInput("The mlx backend takes no --batch-size, --cache-gib or --trace.")
        config = read_config(folder)
        if getattr(config, "model_file", None):
            raise BadInput(f"The model in {folder} brings its own code, which is never run.")
        self._sees = hasattr(config, "vision_config")
        try:
            if self._sees:
                from mlx_vlm.utils import load_model

                self._model: Any = load_model(folder)
            else:
                from mlx_lm.utils import load_model as load_text_model

                self._model, _ = load_text_model(folder)
        except (OSError, ValueError) as error:
            raise BadInput(f"MLX cannot load the model in {folder}: {str(error).splitlines()[0]}") from None
        self.adapter_tensors: dict[Path, int] = {}
        self._queue: deque[Job] = deque()

    def submit(self, job: Job) -> None:
        if job.forced:
            raise BadInput("The mlx backend cannot audit records. Replicate them without --audit.")
        self._queue.append(job)

    def step(self) -> list[Output]:
        output, started = Output(job := self._queue.popleft()), time.perf_counter()
        for token, logprobs in self._tokens(job):
            output.prefill_seconds = output.prefill_seconds or time.perf_counter() - started
            output.token_ids.append(int(token))
            output.logprobs.append(float(logprobs[int(token)]))
            if int(token) in job.end_tokens:
                break
        output.decode_seconds = time.perf_counter() - started - output.prefill_seconds
        require_finite(output.logprobs)
        return [output]

    def _tokens(self, job: Job) -> Iterator[tuple[Any, Any]]:
        prompt = mx.array(list(job.prompt))
        settings = {"max_tokens": job.max_new_tokens, "sampler": _Sampler(job)}
        if not self._sees:
            from mlx_lm.generate import generate_step as text_steps

            yield from text_steps(prompt, self._model, **settings)
            return
        from mlx_vlm.generate import generate_step

        inputs = job.pictures.inputs() if job.pictures else {}
        tensors = {name: mx.array(tensor.numpy()) for name, tensor in inputs.items() if name != "input_ids"}
        pixels, mask = tensors.pop("pixel_values", None), tensors.pop("attention_mask", None)
        yield from generate_step(prompt[None], self._model, pixels, mask, **settings, **tensors)


class _Sampler:
    """Draws with the job's own numbers, where MLX would use global random state."""

    def __init__(self, job: Job) -> None:
        self._job, self._made = job, list[int]()

    def __call__(self, logprobs: Any) -> Any:
        job, scores = self._job, np.array(logprobs.astype(mx.float32), np.float64).ravel()
        # MLX asks for one token past the end.
        if job.guide and job.end_tokens.isdisjoint(self._made[-1:]):
            scores[job.guide(self._made)] = -np.inf
        token = int(scores.argmax())
        if job.temperature:
            cumulative = np.exp((scores - scores.max()) / job.temperature).cumsum()
            token = int((cumulative[:-1] <= job.uniform(len(self._made)) * cumulative[-1]).sum())
        self._made.append(token)
        return mx.array([token])
