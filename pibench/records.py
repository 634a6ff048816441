"""What is asked of a model, and what it answered."""

import re
import struct
from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Literal

from attrs import field, frozen

from pibench import digests, storage

FinishReason = Literal["stop", "length", "over_context", "refused"]

IMAGE_NAME = re.compile(r"([0-9a-f]{64})\.(png|jpg)")


@frozen
class Message:
    """`images` come before the text. Each is a file in the study's data/images/, named after its digest."""

    role: Literal["system", "user", "assistant"]
    content: str
    images: tuple[str, ...] = ()


@frozen
class Numerics:
    """An engine, its version, and the libraries and hardware on which its bits depend."""

    engine: str
    version: int
    depends_on: dict[str, str] = field(factory=dict)


@frozen(kw_only=True)
class Setup:
    """All that decides an arm's outputs apart from the conversation. The first five fields are digests.

    A served model has no files: `weights` is the digest of its name and of what its server reports, and
    `template_options` holds the arm's `request_options`.
    """

    weights: str
    config: str
    tokenizer: str
    template: str
    adapter: str | None
    template_options: dict[str, Any]
    context_tokens: int | None
    numerics: Numerics
    decoding: Literal["greedy"] = "greedy"
    dtype: Literal["bfloat16", "as provided"] = "bfloat16"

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
    `schema`, a JSON Schema as text, constrains the output where the backend can do that.
    """

    setup: Setup
    messages: tuple[Message, ...]
    max_new_tokens: int
    sampling: Sampling | None = None
    schema: str | None = None

    @cached_property
    def digest(self) -> str:
        conversation = [[message.role, message.content, *message.images] for message in self.messages]
        return digests.of_value(
            [
                self.setup.digest,
                conversation,
                self.max_new_tokens,
                self.sampling and storage.plain(self.sampling),
                self.schema,
            ]
        )


@frozen
class Timing:
    """Seconds. `own`: the request ran alone. `shared`: its share, by tokens, of each batch it was in.

    `service`: `decode` is the whole call that brought the answer, network and queue included.
    """

    boundary: Literal["own", "shared", "service"]
    prefill: float
    decode: float


@frozen(kw_only=True)
class Served:
    """What a server said of its answer, and the settings that were not applied to it."""

    model: str
    fingerprint: str
    reasoning: str
    tries: int
    not_applied: tuple[str, ...]


# Arrays take a sixth of the memory of Python's numbers, of which a large study has a hundred million.
def _whole_numbers(values: Iterable[int]) -> Sequence[int]:
    return array("q", values)


def _doubles(values: Iterable[float]) -> Sequence[float]:
    return array("d", values)


@frozen(kw_only=True)
class Record:
    """One request's raw output. `token_ids` and `logprobs` include the end token; `text` does not.

    `unlisted_tokens` counts output whose ids are not known, as a service's are not.
    """

    format: int = 1
    request: str
    text: str
    finish_reason: FinishReason
    token_ids: Sequence[int] = field(converter=_whole_numbers)
    logprobs: Sequence[float] = field(converter=_doubles)
    prompt_tokens: int
    prompt_sha256: str
    timing: Timing
    cached_tokens: int = 0
    thinking_open: bool = False
    logits_sha256: str | None = None
    unlisted_tokens: int = 0
    served: Served | None = None
    session: str = ""

    @property
    def output_tokens(self) -> int:
        return len(self.token_ids) + self.unlisted_tokens

    def science(self) -> str:
        """A digest of the part that must be equal on replication: no timing, cache or session detail."""
        said = digests.of_value([self.prompt_sha256, self.text, self.finish_reason, len(self.token_ids)])
        layout = f"<{len(self.token_ids)}q{len(self.logprobs)}d"
        return digests.of_bytes(said.encode() + struct.pack(layout, *self.token_ids, *self.logprobs))
