"""From messages to token ids and back, through an arm's own template and end tokens."""

import re
from array import array
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
from attrs import evolve, frozen
from transformers import AutoTokenizer

from pibench import storage
from pibench.backends.guide import Guides
from pibench.backends.vision import Vision
from pibench.engine.jobs import Pictures
from pibench.engine.loading import TRUSTING_NOTHING
from pibench.errors import BadInput
from pibench.records import Message

# Some templates write today's date into the prompt. This is the one that Llama's falls back on.
_DATE = datetime(2024, 7, 26)
_DATE_FIELDS = {f"%{code}": _DATE.strftime(f"%{code}") for code in "aAbBdHIjmMpSyYcxX"}
_DATE_FIELDS |= {"%-d": "26", "%e": "26", "%-m": "7", "%F": "2024-07-26"}
# transformers passes only plain data to a template, so its clock is shadowed by a macro.
_FROZEN_CLOCK = (
    "{% macro strftime_now(format) %}{{ format"
    + "".join(f" | replace('{code}', '{text}')" for code, text in _DATE_FIELDS.items())
    + " }}{% endmacro %}{% set date_string = date_string | default('26 Jul 2024') %}\n"
)

# Noncharacters, which Unicode reserves for a program's own use.
_HIDDEN = "\ufdd0{}\ufdd1"
_ANY_HIDDEN = re.compile(_HIDDEN.format(r"(\d+)"))


@frozen
class Prompt:
    token_ids: Sequence[int]
    thinking_open: bool
    pictures: Pictures | None = None


class Chat:
    """A tokenizer or template saved beside the adapter wins over the base's: training used it."""

    def __init__(
        self,
        model: Path,
        adapter: Path | None,
        config: Any,
        options: dict[str, Any],
        images: Path | None = None,
    ) -> None:
        self._model, self._images, self._sees = model, images, hasattr(config, "vision_config")
        folder = adapter if adapter and (adapter / "tokenizer_config.json").exists() else model
        try:
            self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, config=config, **TRUSTING_NOTHING)
        except (OSError, ValueError, TypeError) as error:
            raise BadInput(f"Cannot load the tokenizer in {folder}: {str(error).splitlines()[0]}") from None
        for source in (model, adapter) if not self._tokenizer.chat_template else (adapter,):
            if source and (source / "chat_template.jinja").exists():
                self._tokenizer.chat_template = (source / "chat_template.jinja").read_text(encoding="utf-8")
        if not self._tokenizer.chat_template and self._sees:
            self._tokenizer.chat_template = self._vision.chat_template
        if not self._tokenizer.chat_template:
            raise BadInput(f"{folder} has no chat template. Save one there as chat_template.jinja.")
        if unused := [name for name in options if name not in self._tokenizer.get_chat_template()]:
            raise BadInput(f"The chat template of {folder} has no option {unused[0]!r}.")
        self._folder, self._options = folder, options
        if re.search("strftime_now|date_string", template := self._tokenizer.get_chat_template()):
            self._tokenizer.chat_template = _FROZEN_CLOCK + template
        self._vocabulary = config.get_text_config().vocab_size
        added = self._tokenizer.added_tokens_decoder
        self._control_ids = {token.content: number for number, token in added.items() if token.special}
        longest_first = sorted(self._control_ids, key=len, reverse=True)
        self._controls = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        self.end_tokens = frozenset(self._declared_ends(model, config) + self._template_end())

    def prompt(self, messages: Sequence[Message]) -> Prompt:
        """A control token's name inside a message is text: it cannot end the turn or open another."""
        hidden: list[str] = []
        if (images := tuple(name for one in messages for name in one.images)) and not self._sees:
            raise BadInput(f"The model in {self._model} takes no images.")

        def hide(found: re.Match[str]) -> str:
            hidden.append(found[0])
            return _HIDDEN.format(len(hidden) - 1)

        pattern = re.compile(f"{self._controls.pattern}|{_ANY_HIDDEN.pattern}")
        text = self._render([evolve(one, content=pattern.sub(hide, one.content)) for one in messages], True)
        pictures = None
        if not images:
            token_ids: Sequence[int] = self._encode_hidden(text, hidden) if hidden else self._encode(text)
        elif hidden:
            raise BadInput(
                f"A prompt with an image cannot hold {hidden[0]!r}, a control token of this model."
            )
        else:
            token_ids, pictures = self._vision.encode(text, images)
        if not token_ids or max(token_ids) >= self._vocabulary:
            raise BadInput(f"The tokenizer in {self._folder} gives no tokens, or ones that the model lacks.")
        return Prompt(array("i", token_ids), text.rstrip().endswith("<think>"), pictures)

    @cached_property
    def guides(self) -> Guides:
        return Guides(self._tokenizer, self._vocabulary, self.end_tokens)

    @cached_property
    def _vision(self) -> Vision:
        return Vision(self._model, self._images)

    def _turn(self, message: Message) -> dict[str, Any]:
        if message.images:
            parts = [*({"type": "image"} for _ in message.images), {"type": "text", "text": message.content}]
            return {"role": message.role, "content": parts}
        return {"role": message.role, "content": message.content}

    def decode(self, token_ids: Sequence[int]) -> str:
        return str(
            self._tokenizer.decode(token_ids, skip_special_tokens=False, clean_up_tokenization_spaces=False)
        )

    def _render(self, messages: Sequence[Message], reply_follows: bool) -> str:
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    list(map(self._turn, messages)),
                    tokenize=False,
                    add_generation_prompt=reply_follows,
                    **self._options,
                )
            )
        except jinja2.TemplateError as error:
            raise BadInput(f"The chat template of {self._folder} refuses a conversation: {error}") from None

    def _encode(self, text: str, as_plain_text: bool = False) -> list[int]:
        """The template has written any BOS already."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise BadInput(
                f"A prompt holds half a surrogate pair, after {text[: error.start][-40:]!r}."
            ) from None
        return list(
            self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=as_plain_text)
        )

    def _encode_hidden(self, text: str, hidden: list[str]) -> list[int]:
        token_ids = []
        for piece in self._controls.split(text):
            if piece in self._control_ids:
                token_ids.append(self._control_ids[piece])
            else:
                token_ids += self._encode(_ANY_HIDDEN.sub(lambda found: hidden[int(found[1])], piece), True)
        return token_ids

    def _declared_ends(self, model: Path, config: Any) -> list[int]:
        declared = [self._tokenizer.eos_token_id, generation_defaults(model).get("eos_token_id")]
        declared += [getattr(part, "eos_token_id", None) for part in (config, config.get_text_config())]
        return [
            token
            for some in declared
            for token in (some if isinstance(some, list) else [some])
            if token is not None
        ]

    def _template_end(self) -> list[int]:
        """The control token with which the template closes an assistant's turn."""
        reply = _HIDDEN.format(0)
        text = self._render([Message("user", "?"), Message("assistant", reply)], False)
        closing = self._controls.match(text.partition(reply)[2].lstrip())
        return [self._control_ids[closing[0]]] if closing else []


def generation_defaults(model: Path) -> dict[str, Any]:
    path = model / "generation_config.json"
    return storage.read_json(path, dict[str, Any]) if path.exists() else {}
