"""One trial of a multiple-choice question about a diagram, shown as a picture, as text or not at all."""

from collections.abc import Iterator
from string import ascii_uppercase
from typing import Literal

import attrs
from attrs import field, frozen
from attrs.validators import ge, le, matches_re, optional

from pibench import digests, storage
from pibench.records import IMAGE_NAME, Message, Sampling
from pibench.study.protocol import Task
from pibench.tasks.choice import ChoiceItem
from pibench.tasks.item import Ask, Conversation, Exhibit, Trail

Language = Literal["ja", "en", "ko"]
Tool = Literal["plantuml", "powerpoint", "paperpen", "whiteboard", "text", "none"]

TRIALS = range(5)
_TEMPERATURE, _FIRST_SEED = 0.2, 42


# In a study's audits/.
MISSING_FILE = "missing_variants.jsonl"


@frozen
class Missing:
    """A language, image or summary that was asked of a model and is not in the data."""

    arm: str
    diagram: str
    what: str


@frozen
class _Wording:
    summary: str
    instruction: str
    example: str


_WORDING = {
    "ja": _Wording(
        "図の説明:",
        '正しい選択肢を1つ選び、その記号をキー "answer" の値とするJSONだけで答えてください。',
        "形式の例:",
    ),
    "en": _Wording(
        "Description of the diagram:",
        'Choose the one correct option. Reply only with JSON that has its letter under the key "answer".',
        "Example of the form:",
    ),
    "ko": _Wording(
        "다이어그램 설명:",
        '올바른 선택지를 하나 고르고, 그 기호를 "answer" 키의 값으로 하는 JSON으로만 답하세요.',
        "형식 예시:",
    ),
}


def sampling_of(trial: int) -> Sampling | None:
    return Sampling(_TEMPERATURE, _FIRST_SEED + trial - 1) if trial else None


def order_of(diagram: str, question_id: str, trial: int, count: int) -> tuple[int, ...]:
    """The place in the file of each option as it is shown.

    It is the same for every model, tool and language.
    """
    if (sampling := sampling_of(trial)) is None:
        return tuple(range(count))
    return tuple(
        sorted(range(count), key=lambda at: digests.of_value([sampling.seed, diagram, question_id, at]))
    )


@frozen(kw_only=True)
class DiagramItem(ChoiceItem):
    """`choices` and `reference` are as shown, after `order`. `withheld` is set in a redacted copy alone."""

    kind = "diagram"

    diagram: str
    question_id: str
    tags: tuple[str, ...] = ()
    tool: Tool
    lang: Language
    image_lang: Language
    trial: int = field(validator=[ge(TRIALS[0]), le(TRIALS[-1])])
    order: tuple[int, ...]
    image: str | None = field(default=None, validator=optional(matches_re(IMAGE_NAME)))
    summary: str = ""
    one_shot: bool = False
    nodes: int | None = None
    lines: int | None = None
    labels: int | None = None
    chars: int | None = None
    withheld: str | None = None

    @property
    def category(self) -> str:
        return self.diagram.rstrip("0123456789") or self.diagram

    @property
    def digest(self) -> str:
        return digests.of_value(storage.plain(self))

    def cluster_keys(self) -> tuple[str, ...]:
        return (self.diagram,)

    def problems(self, task: Task) -> Iterator[str]:
        yield from super().problems(task)
        if sorted(self.order) != list(range(len(self.choices))) or not self.choices:
            yield f"order: expected each option's place once, found {list(self.order)}"

    def question(self) -> str:
        wording = _WORDING[self.lang]
        parts = [
            wording.instruction + f'\n{wording.example} {{"answer": "A"}}' * self.one_shot,
            self.summary and f"{wording.summary}\n{self.summary}",
            self.prompt,
            "\n".join(map("{}. {}".format, ascii_uppercase, self.choices)),
        ]
        # Without this last line, a small model that cannot read the language writes until it is cut off.
        return "\n\n".join(filter(None, parts)) + f"\nAnswer ({'/'.join(self.letters)}):"

    def messages(self) -> tuple[Message, ...]:
        *before, asked = super().messages()
        return (*before, attrs.evolve(asked, images=(self.image,) if self.image else ()))

    def converse(self, task: Task, trail: Trail) -> Conversation:
        yield Ask(self._messages, task.max_new_tokens, sampling_of(self.trial))

    def show(self, answer: str | None) -> Exhibit:
        return attrs.evolve(super().show(answer), images=self.messages()[-1].images)

    def redacted(self) -> "DiagramItem":
        return attrs.evolve(
            self,
            withheld=self.digest,
            system="",
            prompt=f"Withheld: {self.digest}",
            choices=tuple(f"withheld {place + 1}" for place in self.order),
            image=None,
            summary="",
        )
