"""OpenAI's chat completions, and the servers that speak them."""

import json
import re
from collections.abc import Sequence
from typing import Any, ClassVar

import openai

from pibench.backends.services.calls import (
    Answer,
    Call,
    Connection,
    Fault,
    Service,
    Turn,
    faults_of,
    finish_of,
)
from pibench.errors import BadInput
from pibench.records import FinishReason

_FINISH: dict[str, FinishReason] = {"stop": "stop", "length": "length", "content_filter": "refused"}
_REFUSAL_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
# What vLLM and llama.cpp add to a model's entry. A path is cut to its last part.
_IDENTIFYING = ("root", "parent", "max_model_len", "meta")


def _message(turn: Turn) -> Any:
    if not turn.images:
        return {"role": turn.role, "content": turn.text}
    images = [{"type": "image_url", "image_url": {"url": image.data_url}} for image in turn.images]
    return {"role": turn.role, "content": [*images, {"type": "text", "text": turn.text}]}


class OpenAi(Service):
    neutral: ClassVar[dict[str, Any]] = {}

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._client = openai.OpenAI(
            api_key=connection.key_or_dummy,
            base_url=connection.url,
            timeout=connection.timeout,
            max_retries=0,
        )
        # OpenAI's reasoning models refuse the older name, and some other servers ignore the newer one.
        self._limit = "max_completion_tokens" if connection.hosted else "max_tokens"

    def describe(self) -> dict[str, str]:
        """A server with one model, as llama.cpp's is, answers to any name. So that one is described."""
        if self.connection.hosted:
            return {}
        try:
            with faults_of(openai):
                entries = [entry.to_dict() for entry in self._client.models.list().data or ()]
        except Fault as fault:
            if fault.status in (404, 405, 501):
                return {}
            raise
        named = [entry for entry in entries if entry.get("id") == self.connection.model]
        if len(found := named or entries) != 1:
            return {}
        return {
            name: re.split(r"[/\\]", value)[-1] if isinstance(value, str) else str(value)
            for name in ("id", *_IDENTIFYING)
            if (value := found[0].get(name))
        }

    def answer(self, call: Call) -> Answer:
        limit, settings = self._limit, dict(call.settings)
        if schema := settings.pop("schema", None):
            form = {"name": "reply", "schema": json.loads(schema)}
            settings["response_format"] = {"type": "json_schema", "json_schema": form}
        try:
            with faults_of(openai):
                reply = self._client.chat.completions.create(
                    model=self.connection.model,
                    messages=map(_message, call.turns),
                    extra_body={**self.neutral, **call.options, **settings, limit: call.max_new_tokens},
                )
        except Fault as fault:
            if (
                limit == "max_tokens"
                and fault.names("max_completion_tokens")
                and "supported" in fault.message
            ):
                self._limit = "max_completion_tokens"
                return self.answer(call)
            if fault.status == 400 and any(f'"{code}"' in fault.message for code in _REFUSAL_CODES):
                return Answer(finish_reason="refused")
            raise
        return self._read(reply)

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        with faults_of(openai):
            reply = self._client.embeddings.create(
                model=self.connection.model, input=list(texts), encoding_format="float"
            )
        return [one.embedding for one in sorted(reply.data, key=lambda one: one.index)]

    def _read(self, reply: Any) -> Answer:
        if reply.system_fingerprint == "fp_ollama":
            raise BadInput(
                "This server is Ollama, whose OpenAI endpoint cuts prompts. Use the ollama backend."
            )
        choice, usage = reply.choices[0], reply.usage
        message = choice.message
        return Answer(
            text=message.refusal or message.content or "",
            reasoning=getattr(message, "reasoning", None)
            or getattr(message, "reasoning_content", None)
            or "",
            finish_reason="refused" if message.refusal else finish_of(choice.finish_reason, _FINISH),
            prompt_tokens=(usage and usage.prompt_tokens) or 0,
            output_tokens=(usage and usage.completion_tokens) or 0,
            model=re.split(r"[/\\]", reply.model or "")[-1],
            fingerprint=reply.system_fingerprint or "",
        )


class Vllm(OpenAi):
    """Whatever is left unset, vLLM takes from the model's generation_config.json."""

    unsupported = ("context_tokens",)
    neutral: ClassVar[dict[str, Any]] = {
        "top_p": 1.0,
        "top_k": -1,
        "min_p": 0.0,
        "repetition_penalty": 1.0,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
    }
