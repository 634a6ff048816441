"""Conversations with one model outside a study, as a judge, a drafter or an answerer has them.

They go through the same requests, backends and journal, so nothing is asked twice.
"""

import json
import os
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar, cast, get_args

import jsonschema
from attrs import frozen

import scoring
from pibench import journal
from pibench.backends import Backend, ServedArm, open_backend, services
from pibench.backends.naming import backend_of
from pibench.backends.services.backend import ServedBackend
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.records import Message, Record, Request, Setup
from pibench.stages.bind import bind_served
from pibench.stages.drive import drive
from pibench.stages.generate import locate_arm
from pibench.stages.setups import setup_of
from pibench.study.protocol import Arm, BackendName
from pibench.tasks.attempt import reply_from
from pibench.tasks.item import Ask, Reply

T = TypeVar("T")
Talk = Generator[Ask, Reply, T]

CORRECTIONS = 2
# Bounds that keep a small model from going on for ever. A model that cannot be constrained is not held to
# them.
_ONLY_FOR_DECODING = ("maxLength", "maxItems", "prefixItems", "enum")


class Unanswered(Exception):
    """The model replied, but not with what was asked. It is no fault of the connection."""


def arm_named(name: str, folder: Path) -> Arm:
    """From [BACKEND:]MODEL[@REVISION].

    A bare name is one on the server at OPENAI_BASE_URL, if that is set.
    """
    prefix, _, rest = name.partition(":")
    if rest and prefix in get_args(BackendName):
        backend, model = cast(BackendName, prefix), rest
    elif (folder / name).is_dir():
        backend, model = "huggingface", name
    elif found := "openai" if os.getenv("OPENAI_BASE_URL") else backend_of(name):
        backend, model = found, name
    else:
        raise BadInput(
            f"Nothing says who serves {name!r}. Set OPENAI_BASE_URL, or write it as BACKEND:MODEL."
        )
    local = backend in ("huggingface", "mlx") and (folder / model).is_dir()
    source, _, revision = (
        model.partition("@") if backend in ("huggingface", "mlx") and not local else (model, "", "")
    )
    return Arm(
        name=name, backend=backend, model=str(folder / source) if local else source, revision=revision or None
    )


class Exchange(Generic[T]):
    """One conversation. Once `request` is None, it has a `result`, or else says why not in `failure`."""

    def __init__(self, setup: Setup, talk: Talk[T]) -> None:
        self._setup, self._talk = setup, talk
        self.records: list[Record] = []
        self.result: T | None = None
        self.failure = ""
        self.request = self._go_on(lambda: next(talk))

    def _go_on(self, step: Callable[[], Ask]) -> Request | None:
        try:
            ask = step()
            return Request(self._setup, ask.messages, ask.max_new_tokens, ask.sampling, ask.schema)
        except StopIteration as end:
            self.result = end.value
        except Unanswered as error:
            self.failure = str(error)
        return None

    def catch_up(self, records: Mapping[str, Record]) -> None:
        while self.request and self.request.digest in records:
            self.records.append(records[self.request.digest])
            self.request = self._go_on(lambda: self._talk.send(reply_from(self.records[-1])))


class Model:
    """Its weights are loaded only if something has no answer in `folder` yet."""

    def __init__(self, arm: Arm, folder: Path, tuning: Tuning) -> None:
        self._folder = folder
        if arm.served:
            binding = bind_served(arm)
            self.setup = setup_of(arm, binding, None, services.numerics_of(arm.backend))
            served = ServedArm(arm.name, arm.model, self.setup, binding.reported)
            self._open: Callable[[], Backend] = lambda: ServedBackend(served, tuning)
        else:
            located = locate_arm(arm, None, "cpu", tuning)
            self.setup, self._open = located.setup, lambda: open_backend([located], "cpu", tuning)
        self.fresh = 0

    def finish(self, exchanges: Sequence[Exchange[Any]]) -> None:
        with journal.exclusive(self._folder):
            kept = journal.Journal(self._folder / "records.jsonl", Record)
            records = {record.request: record for record in kept.read()}

            def keep(record: Record) -> Record:
                kept.append(record)
                self.fresh += 1
                return record

            for exchange in exchanges:
                exchange.catch_up(records)
            if unfinished := [exchange for exchange in exchanges if exchange.request]:
                drive(unfinished, self._open(), records, keep)

    def talk(self, talks: Sequence[Talk[T]]) -> list[Exchange[T]]:
        self.finish(exchanges := [Exchange(self.setup, talk) for talk in talks])
        return exchanges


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
