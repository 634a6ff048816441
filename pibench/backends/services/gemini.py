"""Google's Gemini API."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from google import genai
from google.genai import errors, types
from pydantic import ValidationError

from pibench.backends.services.calls import Answer, Call, Connection, Fault, Service, Turn, finish_of
from pibench.errors import BadInput
from pibench.records import FinishReason

_REFUSALS = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)
_FINISH: dict[str, FinishReason] = {"STOP": "stop", "MAX_TOKENS": "length"}
_FINISH |= dict.fromkeys(_REFUSALS, "refused")
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")


def _content(turn: Turn) -> Any:
    images = [types.Part.from_bytes(data=one.content, mime_type=one.media_type) for one in turn.images]
    return types.Content(
        role="model" if turn.role == "assistant" else "user", parts=[*images, types.Part(text=turn.text)]
    )


class Gemini(Service):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        http = types.HttpOptions(base_url=connection.url, timeout=round(1000 * connection.timeout))
        self._client = genai.Client(vertexai=False, api_key=connection.key_or_dummy, http_options=http)

    def answer(self, call: Call) -> Answer:
        try:
            config = types.GenerateContentConfig(
                system_instruction=call.system or None,
                max_output_tokens=call.max_new_tokens,
                automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
                **call.options,
                **call.settings,
            )
        except (ValidationError, TypeError) as error:
            raise BadInput("Gemini does not take these request_options:", str(error).splitlines()) from None
        contents: Any = [_content(turn) for turn in call.turns if turn.role != "system"]
        with _faults():
            return _read(
                self._client.models.generate_content(
                    model=self.connection.model, contents=contents, config=config
                )
            )

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        contents: Any = [types.Content(parts=[types.Part(text=text)]) for text in texts]
        with _faults():
            reply = self._client.models.embed_content(model=self.connection.model, contents=contents)
        return [one.values or () for one in reply.embeddings or ()]


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except errors.APIError as error:
        # The delay comes in the body.
        delay = _RETRY_DELAY.search(message := str(error.details))
        headers = {"retry-after": delay[1]} if delay else getattr(error.response, "headers", None)
        raise Fault(error.code, message, headers) from None


def _read(reply: Any) -> Answer:
    usage, parts = reply.usage_metadata or types.GenerateContentResponseUsageMetadata(), []
    if reply.prompt_feedback and reply.prompt_feedback.block_reason:
        finish: FinishReason = "refused"
    else:
        candidate = reply.candidates[0]
        finish = finish_of(candidate.finish_reason, _FINISH)
        parts = [part for part in (candidate.content and candidate.content.parts) or () if part.text]
    return Answer(
        text="".join(part.text for part in parts if not part.thought),
        reasoning="".join(part.text for part in parts if part.thought),
        finish_reason=finish,
        prompt_tokens=usage.prompt_token_count or 0,
        output_tokens=(usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0),
        model=reply.model_version or "",
    )
