"""Anthropic's messages."""

from typing import Any

import anthropic

from pibench.backends.services.calls import Answer, Call, Connection, Service, Turn, faults_of, finish_of
from pibench.records import FinishReason

_FINISH: dict[str, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
}


def _message(turn: Turn) -> Any:
    sources = ({"type": "base64", "media_type": one.media_type, "data": one.base64} for one in turn.images)
    images = [{"type": "image", "source": source} for source in sources]
    return {"role": turn.role, "content": [*images, {"type": "text", "text": turn.text}]}


class Claude(Service):
    unsupported = (*Service.unsupported, "seed")

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._client = anthropic.Anthropic(
            api_key=connection.key_or_dummy,
            base_url=connection.url,
            timeout=connection.timeout,
            max_retries=0,
        )

    def answer(self, call: Call) -> Answer:
        with faults_of(anthropic):
            reply = self._client.messages.create(
                model=self.connection.model,
                max_tokens=call.max_new_tokens,
                system=call.system or anthropic.omit,
                messages=[_message(turn) for turn in call.turns if turn.role != "system"],
                # The SDK has dropped `temperature`, which older models still take.
                extra_body={**call.options, **call.settings},
                timeout=self.connection.timeout,
            )
        usage = reply.usage
        cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
        return Answer(
            text="".join(block.text for block in reply.content if block.type == "text"),
            reasoning="".join(block.thinking for block in reply.content if block.type == "thinking"),
            finish_reason=finish_of(reply.stop_reason, _FINISH),
            prompt_tokens=usage.input_tokens + cached,
            output_tokens=usage.output_tokens,
            model=reply.model,
        )
