"""Asking a model for JSON of a given form."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import jsonschema
from attrs import frozen

import scoring
from pibench.records import Message
from pibench.tasks.attempt import Unanswered
from pibench.tasks.item import Ask, Reply, Talk

CORRECTIONS = 2
# These keep a small model from going on for ever. One that cannot be constrained is not held to them.
_ONLY_FOR_DECODING = ("maxLength", "maxItems", "prefixItems", "enum")


@frozen(kw_only=True)
class Form:
    """What a reply must be. `fault` finds what a schema cannot say."""

    schema: dict[str, Any]
    max_new_tokens: int
    fault: Callable[[Any], str | None] = lambda value: None


def fields(**properties: dict[str, Any]) -> dict[str, Any]:
    """The schema of an object with these keys, in this order."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def text_of(most_characters: int) -> dict[str, Any]:
    return {"type": "string", "minLength": 1, "maxLength": most_characters}


def for_json(messages: Sequence[Message], form: Form) -> Talk[Any]:
    """Ask for JSON. A faulty reply is shown its fault, and asked again."""
    validator = jsonschema.Draft202012Validator(_lenient(form.schema))
    for _ in range(1 + CORRECTIONS):
        reply = yield Ask(tuple(messages), form.max_new_tokens, schema=json.dumps(form.schema))
        if reply.finish_reason != "stop":
            raise Unanswered(why_no_answer(reply))
        try:
            value = scoring.parse_answer(reply.text)
            wrong = jsonschema.exceptions.best_match(validator.iter_errors(value))
            fault = f"{wrong.json_path}: {wrong.message[-200:]}" if wrong else form.fault(value)
        except scoring.AnswerError as error:
            fault = str(error)
        if not fault:
            return value
        again = f"That reply cannot be used: {fault}. Reply again, with only the JSON."
        messages = [*messages, Message("assistant", reply.text or "(empty)"), Message("user", again)]
    raise Unanswered(fault)


def why_no_answer(reply: Reply) -> str:
    return {
        "length": "the reply was cut off at the token limit",
        "over_context": "the prompt does not fit the model's context",
        "refused": "the service refused",
    }[reply.finish_reason]


def _lenient(schema: dict[str, Any]) -> dict[str, Any]:
    kept = {
        key: value
        for key, value in schema.items()
        if key not in (*_ONLY_FOR_DECODING, "additionalProperties")
    }
    if "properties" in kept:
        kept["properties"] = {name: _lenient(part) for name, part in kept["properties"].items()}
    if "items" in kept:
        kept["items"] = _lenient(kept["items"])
    return kept
