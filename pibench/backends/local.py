"""Models that run in this process, on any engine."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs
import numpy as np

from pibench import digests, storage
from pibench.backends import LocatedArm
from pibench.backends.chat import Chat, Prompt, generation_defaults
from pibench.engine.jobs import Engine, Job, Output, Tuning
from pibench.engine.loading import read_config
from pibench.errors import BadInput
from pibench.records import Message, Record, Request, Timing
from pibench.study.run import Load

_NOT_DECODING = {"bos_token_id", "eos_token_id", "pad_token_id", "transformers_version", "use_cache"}
_PROBE = (Message("user", "Name a metal."),)


@attrs.frozen
class Rescored:
    """The record that given tokens would have had, and how far each was behind the model's top choice.

    They are not `possible` if the model lacks one, or if generation would have stopped elsewhere.
    """

    possible: bool
    record: Record
    gaps: Sequence[float] = ()


class LocalBackend:
    """Arms that share a base: see `loaded_together`."""

    def __init__(self, arms: Sequence[LocatedArm], device: str, tuning: Tuning) -> None:
        started, first = time.perf_counter(), arms[0]
        config = read_config(first.model)
        self._context_tokens = _context_limit(
            first, getattr(config.get_text_config(), "max_position_embeddings", None)
        )
        self._vocabulary = range(config.get_text_config().vocab_size)
        self._arms = {arm.setup.digest: arm for arm in arms}
        chats: dict[str, Chat] = {}
        self._chats = {}
        for digest, arm in self._arms.items():
            setup = arm.setup
            kind = digests.of_value([setup.tokenizer, setup.template, setup.template_options])
            if kind not in chats:
                chats[kind] = Chat(arm.model, arm.adapter, config, setup.template_options, arm.images)
            self._chats[digest] = chats[kind]
        adapters = list(dict.fromkeys(arm.adapter for arm in arms if arm.adapter))
        self._engine = self._start_engine(first, adapters, device, tuning)
        self._shares_batches = first.setup.numerics.engine == "invariant"
        self._open: dict[str, tuple[Chat, Prompt]] = {}
        self._ready: deque[Record] = deque()
        defaults = generation_defaults(first.model)
        self.load = Load(
            model=first.source,
            end_tokens=tuple(sorted({token for chat in chats.values() for token in chat.end_tokens})),
            overridden_defaults=tuple(
                f"{name}={value}"
                for name, value in defaults.items()
                if name not in _NOT_DECODING and name[0] != "_"
            ),
            adapter_tensors={
                arm.name: self._engine.adapter_tensors[arm.adapter] for arm in arms if arm.adapter
            },
            adapter_changes_logits=self._probe_adapters(arms),
            seconds=time.perf_counter() - started,
        )

    def _start_engine(self, arm: LocatedArm, adapters: list[Path], device: str, tuning: Tuning) -> Engine:
        if arm.setup.numerics.engine == "invariant":
            from pibench.engine.invariant.engine import InvariantEngine, kernels_for

            return InvariantEngine(
                arm.model, adapters, self._context_tokens, kernels_for(device, tuning), tuning
            )
        if arm.setup.numerics.engine == "mlx":
            from pibench.engine.mlx import MlxEngine

            return MlxEngine(arm.model, tuning)
        from pibench.engine.reference import ReferenceEngine

        return ReferenceEngine(arm.model, next(iter(adapters), None), device, tuning)

    def _probe_adapters(self, arms: Sequence[LocatedArm]) -> dict[str, bool]:
        """Whether each adapter moves the log-probabilities of a short text."""
        tuned = [arm for arm in arms if arm.adapter]
        if not tuned:
            return {}
        tokens = self._chats[tuned[0].setup.digest].prompt(_PROBE).token_ids[-8:]
        adapters = [None, *dict.fromkeys(arm.adapter for arm in tuned)]
        jobs = [
            Job(key="", prompt=tokens[:1], forced=tokens, max_new_tokens=len(tokens), adapter=one)
            for one in adapters
        ]
        logprobs = {output.job.adapter: output.logprobs for output in self._run_all(jobs)}
        return {arm.name: logprobs[arm.adapter] != logprobs[None] for arm in tuned}

    def _run_all(self, jobs: Sequence[Job]) -> Iterator[Output]:
        for job in jobs:
            self._engine.submit(job)
        left = len(jobs)
        while left:
            for output in self._engine.step():
                left -= 1
                yield output

    def _job_for(self, request: Request) -> tuple[Job, Chat, Prompt]:
        """The answer's budget ends where the context does."""
        chat = self._chats[request.setup.digest]
        prompt = chat.prompt(request.messages)
        job = Job(
            key=request.digest,
            prompt=prompt.token_ids,
            max_new_tokens=min(request.max_new_tokens, self._context_tokens - len(prompt.token_ids)),
            end_tokens=chat.end_tokens,
            pictures=prompt.pictures,
            guide=chat.guides(request.schema) if request.schema else None,
            **(storage.plain(request.sampling) or {}),
            adapter=self._arms[request.setup.digest].adapter,
        )
        return job, chat, prompt

    def submit(self, request: Request) -> None:
        job, chat, prompt = self._job_for(request)
        if job.max_new_tokens > 0:
            self._open[job.key] = chat, prompt
            self._engine.submit(job)
        else:
            self._ready.append(self._record(Output(job), chat, prompt))

    def records(self) -> Iterator[Record]:
        while self._ready or self._open:
            if not self._ready:
                self._ready += (
                    self._record(one, *self._open.pop(one.job.key)) for one in self._engine.step()
                )
            while self._ready:
                yield self._ready.popleft()

    def rescore(
        self, given: Sequence[tuple[Request, Sequence[int]]], adapted: bool = True
    ) -> Iterator[tuple[int, Rescored]]:
        """Score each request's given tokens in one pass. Yields their index with the result, in any order."""
        jobs, prompts = [], dict[int, tuple[Chat, Prompt]]()
        for index, (request, tokens) in enumerate(given):
            job, chat, prompt = self._job_for(request)
            prompts[index] = chat, prompt
            if tokens and self._could_generate(job, tokens):
                adapter = job.adapter if adapted else None
                jobs.append(attrs.evolve(job, key=str(index), forced=tokens, adapter=adapter))
            else:
                over_context = not tokens and job.max_new_tokens <= 0
                yield index, Rescored(over_context, self._record(Output(job), *prompts[index]))
        for output in self._run_all(jobs):
            gaps = [best - own for best, own in zip(output.best_logprobs, output.logprobs, strict=True)]
            yield (
                int(output.job.key),
                Rescored(True, self._record(output, *prompts[int(output.job.key)]), gaps),
            )

    def _could_generate(self, job: Job, tokens: Sequence[int]) -> bool:
        stops = tokens[-1] in job.end_tokens or len(tokens) == job.max_new_tokens
        goes_on = job.end_tokens.isdisjoint(tokens[:-1]) and len(tokens) <= job.max_new_tokens
        return stops and goes_on and all(token in self._vocabulary for token in tokens)

    def _record(self, output: Output, chat: Chat, prompt: Prompt) -> Record:
        tokens = output.token_ids
        return Record(
            request=output.job.key,
            text=chat.decode(tokens[:-1] if output.finish_reason == "stop" else tokens),
            finish_reason=output.finish_reason,
            token_ids=tokens,
            logprobs=[float(str(np.float32(one))) for one in output.logprobs],
            prompt_tokens=len(prompt.token_ids),
            prompt_sha256=digests.of_value(
                [*prompt.token_ids, *(prompt.pictures.names if prompt.pictures else ())]
            ),
            timing=Timing(
                "shared" if self._shares_batches else "own", output.prefill_seconds, output.decode_seconds
            ),
            cached_tokens=output.cached_tokens,
            thinking_open=prompt.thinking_open,
            logits_sha256=output.logits_sha256,
        )


def _context_limit(arm: LocatedArm, of_model: int | None) -> int:
    asked = arm.setup.context_tokens
    if asked and of_model and asked > of_model:
        raise BadInput(f"context_tokens is {asked}, and {arm.source} takes at most {of_model}.")
    if not (limit := asked or of_model):
        raise BadInput(
            f"The config of {arm.source} states no context length. Set context_tokens in the protocol."
        )
    return limit
