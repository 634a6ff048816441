"""Ollama's own API. Left to itself, it cuts a long prompt and answers as if it had not."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx
import ollama

from pibench.backends.services.calls import Answer, Call, Connection, Fault, Service, Turn, finish_of
from pibench.errors import BadInput
from pibench.records import FinishReason

# Ollama reserves memory for the whole context, so a model's own limit is not taken beyond this.
DEFAULT_CONTEXT_TOKENS = 16_384
_FINISH: dict[str, FinishReason] = {"stop": "stop", "length": "length"}
_NEUTRAL = {
    "top_p": 1.0,
    "top_k": 0,
    "min_p": 0.0,
    "repeat_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}


def _raise_with_headers(response: httpx.Response) -> None:
    """The client's own error drops Retry-After."""
    if response.is_error:
        raise Fault(response.status_code, response.read().decode(errors="replace"), response.headers)


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except (ConnectionError, httpx.HTTPError) as error:
        raise Fault(None, f"{type(error).__name__}: {error}") from None


class Ollama(Service):
    unsupported = ()

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        hooks = {"response": [_raise_with_headers]}
        self._client = ollama.Client(connection.url, timeout=connection.timeout, event_hooks=hooks)
        self._context_tokens, self._sees = DEFAULT_CONTEXT_TOKENS, False

    def describe(self) -> dict[str, str]:
        name = self.connection.model
        with _faults():
            digests = {(one.model or "").lower(): one.digest for one in self._client.list().models}
        if not (digest := digests.get(name.lower()) or digests.get(f"{name.lower()}:latest")):
            raise BadInput(f"The Ollama server has no model {name}. Run `ollama pull {name}`.")
        return {"digest": digest}

    def prepare(self, context_tokens: int | None) -> None:
        with _faults():
            shown = self._client.show(self.connection.model)
        facts = shown.modelinfo or {}
        own = facts.get(f"{facts.get('general.architecture')}.context_length", DEFAULT_CONTEXT_TOKENS)
        if context_tokens and context_tokens > own:
            raise BadInput(
                f"context_tokens is {context_tokens}, and {self.connection.model} takes at most {own}."
            )
        self._context_tokens = context_tokens or min(own, DEFAULT_CONTEXT_TOKENS)
        self._sees = "vision" in (shown.capabilities or ())
        self._require_refusal_of_long_prompts()

    def _require_refusal_of_long_prompts(self) -> None:
        """Older servers ignore `truncate`, and what newer ones do depends on the model's template."""
        too_long = Turn("user", "1 a " * self._context_tokens, ())
        try:
            self.answer(Call(turns=[too_long], max_new_tokens=1, settings={}, options={}))
        except Fault as fault:
            if not fault.over_context:
                raise
        else:
            raise BadInput("This Ollama server cuts a long prompt even when told not to. Upgrade Ollama.")

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        with _faults():
            return self._client.embed(self.connection.model, texts, truncate=False).embeddings

    def answer(self, call: Call) -> Answer:
        if not self._sees and any(turn.images for turn in call.turns):
            raise BadInput(f"{self.connection.model} takes no images.")
        messages = [
            {"role": turn.role, "content": turn.text, "images": [image.base64 for image in turn.images]}
            for turn in call.turns
        ]
        limits = {"num_ctx": self._context_tokens, "num_predict": call.max_new_tokens}
        body = {**call.options, "model": self.connection.model, "messages": messages}
        body |= {"stream": False, "truncate": False, "shift": False}
        settings = dict(call.settings)
        if schema := settings.pop("schema", None):
            body["format"] = json.loads(schema)
        body["options"] = {**_NEUTRAL, **call.options.get("options", {}), **settings, **limits}
        with _faults():
            # The client's `chat` has no way to send `truncate` and `shift`.
            reply: Any = self._client._request(ollama.ChatResponse, "POST", "/api/chat", json=body)
        return Answer(
            text=reply.message.content or "",
            reasoning=reply.message.thinking or "",
            finish_reason=finish_of(reply.done_reason, _FINISH),
            prompt_tokens=reply.prompt_eval_count or 0,
            output_tokens=reply.eval_count or 0,
            model=reply.model or "",
        )
