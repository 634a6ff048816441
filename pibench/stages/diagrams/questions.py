"""A diagram's qa.json. It is another tool's format, so keys that are not used here are allowed."""

import reprlib
import unicodedata
from collections import Counter
from collections.abc import Iterator
from string import ascii_uppercase
from typing import Any, get_args

import regex
from attrs import frozen

from pibench import storage
from pibench.errors import BadInput
from pibench.stages.diagrams.files import File
from pibench.tasks.diagram import Language

_COUNTS = ("nodes", "lines", "labels", "chars")
_LETTERED = regex.compile(r"(?s)\(?([A-ZＡ-Ｚ])[.):：．）]\s*(.+)")


@frozen(kw_only=True)
class Version:
    """A question in one language. `answer` is the right option's place, from 0."""

    question: str
    choices: tuple[str, ...]
    answer: int
    counts: dict[str, Any]


@frozen(kw_only=True)
class Question:
    id: str
    tags: tuple[str, ...]
    versions: dict[str, Version]


class _Fault(ValueError):
    def __init__(self, field: str, expected: str, found: object) -> None:
        super().__init__(f"{field}: expected {expected}, found {reprlib.repr(found)}")


def read_questions(file: File) -> list[Question]:
    """Those that are not deprecated."""
    content = storage.parse(file.read(), file.where)
    questions: list[Question] = []
    problems = []
    for number, entry in enumerate(content if isinstance(content, list) else [content], 1):
        try:
            questions += _question(entry)
        except _Fault as fault:
            problems.append(f"question {number}: {fault}")
    problems += [
        f"{count} questions have the id {name!r}"
        for name, count in Counter(one.id for one in questions).items()
        if count > 1
    ]
    if problems:
        raise BadInput(f"{file.where}:", problems)
    return questions


def _question(entry: Any) -> Iterator[Question]:
    if not isinstance(entry, dict):
        raise _Fault("the question", "an object", entry)
    if entry.get("deprecated") not in (None, False, True):
        raise _Fault("deprecated", "true or false", entry["deprecated"])
    if entry.get("deprecated"):
        return
    tags = entry.get("tags") or []
    if not isinstance(tags := tags.split(";") if isinstance(tags, str) else tags, list):
        raise _Fault("tags", "a list of texts", tags)
    versions = {name: _version(name, entry) for name in get_args(Language) if entry.get(name)}
    if not versions:
        raise _Fault("the question", "at least one of ja, en and ko", sorted(entry))
    names = dict.fromkeys(_text("tags", tag) for tag in tags)
    yield Question(id=_text("id", entry.get("id")), tags=tuple(names), versions=versions)


def _text(field: str, value: object) -> str:
    if type(value) not in (str, int, float) or not (text := str(value).strip()):
        raise _Fault(field, "some text", value)
    return text


def _count(field: str, value: object) -> int | None:
    """A table exported to JSON has 8.0 or "8" for 8, and "" for none."""
    if value in (None, ""):
        return None
    if not (found := regex.fullmatch(r"(\d{1,9})(?:\.0)?", str(value).strip())):
        raise _Fault(field, "a whole number", value)
    return int(found[1])


def _version(language: str, entry: dict[str, Any]) -> Version:
    own = entry[language]
    if not isinstance(own, dict):
        raise _Fault(language, "an object", own)
    if not isinstance(given := own.get("choice"), list) or not 2 <= len(given) <= len(ascii_uppercase):
        raise _Fault(f"{language}.choice", f"a list of 2 to {len(ascii_uppercase)} options", given)
    choices = _without_letters([_text(f"{language}.choice", choice) for choice in given])
    letters = list(ascii_uppercase[: len(choices)])
    if (answer := _plain(_text(f"{language}.answer", own.get("answer"))).upper()) not in letters:
        raise _Fault(f"{language}.answer", f"a letter from A to {letters[-1]}", own["answer"])
    counts = {name: _count(f"{language}.{name}", own.get(name, entry.get(name))) for name in _COUNTS}
    question = _text(f"{language}.question", own.get("question"))
    return Version(question=question, choices=choices, answer=letters.index(answer), counts=counts)


def _plain(letter: str) -> str:
    return unicodedata.normalize("NFKC", letter)


def _without_letters(choices: list[str]) -> tuple[str, ...]:
    """Options written as "A. ...", "B. ..." would carry their old letters through a shuffle."""
    found = [match for choice in choices if (match := _LETTERED.fullmatch(choice))]
    lettered = [_plain(match[1]) for match in found] == list(ascii_uppercase[: len(choices)])
    return tuple(match[2] for match in found) if lettered else tuple(choices)
