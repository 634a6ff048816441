"""What is asked of a model, and what it answered."""

from functools import cached_property
from typing import Any, Literal

from attrs import field, frozen

from pibench import digests, storage

FinishReason = Literal["stop", "length", "over_context"]


@frozen
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@frozen
class Numerics:
    """An engine, its version, and the libraries and hardware on which its bits depend."""

    engine: str
    version: int
    depends_on: dict[str, str] = field(factory=dict)


@frozen(kw_only=True)
class Setup:
    """All that decides an arm's outputs apart from the conversation. The first five fields are digests."""

    weights: str
    config: str
    tokenizer: str
    template: str
    adapter: str | None
    template_options: dict[str, Any]
    context_tokens: int | None
    numerics: Numerics
    decoding: Literal["greedy"] = "greedy"
    dtype: Literal["bfloat16"] = "bfloat16"

    @cached_property
    def digest(self) -> str:
        return digests.of_value(storage.plain(self))


@frozen
class Sampling:
    """Draws from the whole distribution at this temperature, in place of the setup's greedy choice."""

    temperature: float
    seed: int


@frozen
class Request:
    """Everything that decides one output.

    The rendered prompt follows from the messages, the template, its options, the tokenizer and the
    library versions, all of which are here. So a request's identity is known without loading a model.
    """

    setup: Setup
    messages: tuple[Message, ...]
    max_new_tokens: int
    sampling: Sampling | None = None

    @cached_property
    def digest(self) -> str:
        conversation = [[message.role, message.content] for message in self.messages]
        return digests.of_value(
            [self.setup.digest, conversation, self.max_new_tokens, storage.plain(self.sampling)]
        )


@frozen
class Timing:
    """Seconds. `own`: the request ran alone. `shared`: its share, by tokens, of each batch it was in."""

    boundary: Literal["own", "shared"]
    prefill: float
    decode: float


@frozen(kw_only=True)
class Record:
    """One request's raw output. `token_ids` and `logprobs` include the end token; `text` does not."""

    format: int = 1
    request: str
    text: str
    finish_reason: FinishReason
    token_ids: tuple[int, ...]
    logprobs: tuple[float, ...]
    prompt_tokens: int
    prompt_sha256: str
    timing: Timing
    cached_tokens: int = 0
    thinking_open: bool = False
    logits_sha256: str | None = None
    session: str = ""

    def science(self) -> list[Any]:
        """The part that must be equal on replication: no timing, cache or session detail."""
        return [self.prompt_sha256, self.text, self.finish_reason, self.token_ids, self.logprobs]
