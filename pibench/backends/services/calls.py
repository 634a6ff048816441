"""What every service is asked, what it answers, and how it fails."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from attrs import field, frozen

from pibench.backends.images import Image
from pibench.errors import BadInput, Incomplete, PibenchError
from pibench.records import FinishReason

_SHORTEST_SECRET = 6
_MESSAGE_CHARACTERS = 400
_OVER_CONTEXT = re.compile(
    r"(?i)context[_ ](length|size|window)|prompt is too long|input token count.*exceeds|maximum model length"
)


@frozen
class Connection:
    """`hosted`: this is the makers' own service, and no other server that speaks its protocol."""

    backend: str
    model: str
    url: str = field(repr=False)
    key: str = field(repr=False)
    hosted: bool
    timeout: float

    @property
    def key_or_dummy(self) -> str:
        """Without a key, an SDK would look for credentials of its own."""
        return self.key or "none"

    def without_secrets(self, text: str) -> str:
        for secret in (self.key, urlsplit(self.url).password or ""):
            text = text.replace(secret, "[key]") if len(secret) >= _SHORTEST_SECRET else text
        return text


@frozen
class Turn:
    role: str
    text: str
    images: Sequence[Image]


@frozen(kw_only=True)
class Call:
    """`settings` may hold temperature, seed and schema. `options` are the arm's own fields of the request."""

    turns: Sequence[Turn]
    max_new_tokens: int
    settings: Mapping[str, Any]
    options: Mapping[str, Any]

    @property
    def system(self) -> str:
        """For services that take it apart from the turns."""
        if any(turn.role == "system" for turn in self.turns[1:]):
            raise BadInput("This service takes a system message only at the start of a conversation.")
        return self.turns[0].text if self.turns[0].role == "system" else ""


@frozen(kw_only=True)
class Answer:
    """`output_tokens` includes any reasoning."""

    text: str = ""
    reasoning: str = ""
    finish_reason: FinishReason
    prompt_tokens: int = 0
    output_tokens: int = 0
    model: str = ""
    fingerprint: str = ""


class Fault(Exception):
    """A call that brought no answer. `status` is None when the connection or the reply was broken."""

    def __init__(self, status: int | None, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.message, self.retry_after = status, message, _retry_after(headers or {})

    @property
    def over_context(self) -> bool:
        return self.status in (400, 413, 500) and bool(_OVER_CONTEXT.search(self.message))

    @property
    def fatal(self) -> bool:
        """No other request would fare better."""
        return self.status in (401, 402, 403, 404) or "insufficient_quota" in self.message

    @property
    def passing(self) -> bool:
        return not self.fatal and (self.status in (None, 408, 409, 429) or (self.status or 0) >= 500)

    def names(self, setting: str) -> bool:
        return self.status in (400, 422) and bool(re.search(rf"(?i)\b{setting}\b", self.message))

    def describe(self, connection: Connection) -> str:
        message = " ".join(connection.without_secrets(self.message).split())[:_MESSAGE_CHARACTERS]
        printable = "".join(filter(str.isprintable, message))
        return f"HTTP {self.status}: {printable}" if self.status else printable


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, from a number or a date. What cannot be read is ignored."""
    value = headers.get("retry-after", "")
    for text, unit in ((headers.get("retry-after-ms", ""), 0.001), (value, 1)):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", text.strip()):
            return float(text) * unit
    with suppress(ValueError, TypeError):
        return max((parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds(), 0)
    return None


def finish_of(reason: object, known: Mapping[Any, FinishReason]) -> FinishReason:
    """A generation that ended for any other reason, such as a server's abort, is no answer."""
    if reason not in known:
        raise Fault(None, f"the reply ended with {reason!r}")
    return known[reason]


@contextmanager
def faults_of(sdk: ModuleType) -> Iterator[None]:
    """For OpenAI's and Anthropic's clients, whose errors have the same names and fields."""
    try:
        yield
    except sdk.APIStatusError as error:
        raise Fault(error.status_code, error.response.text, error.response.headers) from None
    except sdk.APIError as error:
        raise Fault(None, f"{error.message} {error.__cause__ or ''}") from None


@contextmanager
def reading_a_reply() -> Iterator[None]:
    """The SDKs pass on a reply of the wrong shape, such as a proxy's page, or fail on it in any way."""
    try:
        yield
    except (Fault, PibenchError):
        raise
    except Exception as error:
        raise Fault(None, f"no usable reply ({type(error).__name__}: {error})") from None


class Service(ABC):
    """One model on one server, through its makers' client with that client's own retries switched off."""

    # What this service has no way to take.
    unsupported: tuple[str, ...] = ("context_tokens", "schema")

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @abstractmethod
    def answer(self, call: Call) -> Answer:
        """Make one attempt, or raise a Fault. Called from several threads."""

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """One vector for each text, or a Fault."""
        raise BadInput(f"The {self.connection.backend} backend has no embeddings.")

    def describe(self) -> dict[str, str]:
        """What the server says that the model is. May raise a Fault."""
        return {}

    def prepare(self, context_tokens: int | None) -> None:  # noqa: B027
        """Called once, before the first answer. May raise a Fault."""

    def reported(self) -> dict[str, str]:
        try:
            with reading_a_reply():
                return self.describe()
        except Fault as fault:
            raise self.error(fault) from None

    def error(self, fault: Fault) -> BadInput | Incomplete:
        one = self.connection
        kind = Incomplete if fault.passing else BadInput
        return kind(f"The {one.backend} server gave no answer about {one.model}: {fault.describe(one)}")
