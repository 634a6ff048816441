"""A JSON answer against its reference."""

from collections.abc import Iterator
from typing import Any

from attrs import frozen

from scoring.answers import AnswerError, parse_answer
from scoring.references import ONE_OF, difference, is_choice, is_optional


@frozen(kw_only=True)
class JsonScore:
    """`coverage` is the share of the reference's required fields that are present, right or wrong."""

    valid: bool = False
    coverage: float = 0.0
    correct: bool = False
    reason: str


def score_json(output: str, reference: Any) -> JsonScore:
    try:
        value = parse_answer(output)
    except AnswerError as error:
        return JsonScore(reason=str(error))
    wrong = difference(value, reference)
    present = _fields_present(value, reference)
    return JsonScore(
        valid=True,
        coverage=sum(present) / len(present) if present else float(not wrong),
        correct=not wrong,
        reason=wrong or "matches the reference",
    )


def _fields_present(value: Any, reference: Any) -> list[bool]:
    if is_choice(reference):
        options = (_fields_present(value, option) for option in reference[ONE_OF])
        return min(options, key=lambda present: present.count(False))
    return list(_fields_below(value, reference))


def _fields_below(value: Any, reference: Any) -> Iterator[bool]:
    if isinstance(reference, dict):
        given = value if isinstance(value, dict) else {}
        for name, part in reference.items():
            if not is_optional(part):
                yield name in given
                yield from _fields_present(given.get(name), part)
    elif isinstance(reference, list):
        elements = iter(value if isinstance(value, list) else ())
        for part in reference:
            yield from _fields_present(next(elements, None), part)
