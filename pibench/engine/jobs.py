"""What an engine is given, and what it returns."""

import hashlib
import math
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from attrs import Factory, define, frozen

from pibench.errors import BadInput
from pibench.records import FinishReason

# Raise a version with any change that can alter a bit of that engine's output.
INVARIANT_VERSION = 1
REFERENCE_VERSION = 1
MLX_VERSION = 1


@frozen(kw_only=True)
class Tuning:
    """Choices of speed and memory. `trace` adds a digest of all the logits to each output.

    `concurrency` and `timeout`, in seconds, are for services.
    """

    batch_size: int | None = None
    threads: int | None = None
    cache_gib: float | None = None
    concurrency: int | None = None
    timeout: float | None = None
    trace: bool = False


@frozen
class Pictures:
    """The images in a prompt. `inputs` gives all that the model's processor makes of that prompt."""

    names: tuple[str, ...]
    inputs: Callable[[], Mapping[str, Any]]


@frozen(kw_only=True)
class Job:
    """With `forced`, those tokens are scored in one pass and nothing is chosen.

    Before each token, `guide` gets those made so far, and returns a mask of the tokens that are ruled out.
    """

    key: str
    prompt: Sequence[int]
    max_new_tokens: int
    end_tokens: frozenset[int] = frozenset()
    adapter: Path | None = None
    forced: Sequence[int] = ()
    temperature: float = 0.0
    seed: int = 0
    pictures: Pictures | None = None
    guide: Callable[[Sequence[int]], Any] | None = None

    def uniform(self, index: int) -> float:
        """The random number behind an answer's token. It follows from the seed and the prompt alone."""
        if not self.temperature:
            return 0.0
        digest = hashlib.sha256(self._stream + index.to_bytes(8)).digest()
        return (int.from_bytes(digest[:8]) >> 11) / 2**53

    @cached_property
    def _stream(self) -> bytes:
        return hashlib.sha256(f"{self.seed}:".encode() + array("i", self.prompt).tobytes()).digest()


@define
class Output:
    """`best_logprobs` are those of the model's top choices. They differ from `logprobs` only when forced."""

    job: Job
    token_ids: list[int] = Factory(list)
    logprobs: list[float] = Factory(list)
    best_logprobs: list[float] = Factory(list)
    cached_tokens: int = 0
    prefill_seconds: float = 0.0
    decode_seconds: float = 0.0
    logits_sha256: str | None = None

    @property
    def finish_reason(self) -> FinishReason:
        if not self.token_ids:
            return "over_context"
        return "stop" if self.token_ids[-1] in self.job.end_tokens else "length"


def require_finite(logprobs: Iterable[float]) -> None:
    if not all(map(math.isfinite, logprobs)):
        raise BadInput("The model's logits are not finite. Its weights or an adapter hold NaN or infinity.")


class Engine(Protocol):
    adapter_tensors: dict[Path, int]

    def submit(self, job: Job) -> None: ...

    def step(self) -> list[Output]:
        """Do some work, and return the jobs that it finished."""
