"""Reference values: JSON in which `{"$one_of": [...]}` stands for any of several accepted values.

As the value of a field, such an object may add `"$optional": true`: the field may then be left out.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from scoring.answers import brief

ONE_OF, OPTIONAL = "$one_of", "$optional"


def is_choice(reference: object) -> bool:
    return isinstance(reference, dict) and ONE_OF in reference


def is_optional(reference: Any) -> bool:
    return is_choice(reference) and reference.get(OPTIONAL) is True


def difference(value: Any, reference: Any, path: str = "$") -> str | None:
    """The first way in which a value is not what the reference accepts, if any."""
    if is_choice(reference):
        if any(difference(value, option) is None for option in reference[ONE_OF]):
            return None
        return f"{path}: expected one of {brief(reference[ONE_OF])}, found {brief(value)}"
    if isinstance(reference, dict) and isinstance(value, dict):
        return next(filter(None, _field_differences(value, reference, path)), None)
    if isinstance(reference, list) and isinstance(value, list):
        if len(value) != len(reference):
            return f"{path}: expected {len(reference)} elements, found {len(value)}"
        pairs = enumerate(zip(value, reference, strict=True))
        return next(filter(None, (difference(*pair, f"{path}[{place}]") for place, pair in pairs)), None)
    if comparable(value) == comparable(reference):
        return None
    return f"{path}: expected {brief(reference)}, found {brief(value)}"


def _field_differences(value: dict[str, Any], reference: dict[str, Any], path: str) -> Iterator[str | None]:
    for name, wanted in reference.items():
        if name in value:
            yield difference(value[name], wanted, f"{path}.{name}")
        elif not is_optional(wanted):
            yield f"{path}.{name} is missing"
    yield from (f"{path} has the unexpected field {brief(name)}" for name in value if name not in reference)


def comparable(value: Any) -> object:
    """A hashable form under which 3 equals 3.0, true does not equal 1, and integers keep every digit."""
    if isinstance(value, dict):
        return frozenset((name, comparable(part)) for name, part in value.items())
    if isinstance(value, list):
        return tuple(map(comparable, value))
    if type(value) in (int, float):
        return Decimal(repr(value))
    return (bool, value) if isinstance(value, bool) else value


def example(reference: Any) -> Any:
    """The accepted value that takes the first of every choice."""
    if is_choice(reference):
        return example(reference[ONE_OF][0])
    if isinstance(reference, dict):
        return {name: example(part) for name, part in reference.items()}
    return [example(part) for part in reference] if isinstance(reference, list) else reference


def variations(reference: Any) -> Iterator[Any]:
    """Every accepted value that departs from the example in one choice, or by one omitted field."""
    if is_choice(reference):
        for place, option in enumerate(reference[ONE_OF]):
            if place:
                yield example(option)
            yield from variations(option)
    elif isinstance(reference, dict):
        for name, part in reference.items():
            yield from (example(reference) | {name: other} for other in variations(part))
            if is_optional(part):
                yield {key: value for key, value in example(reference).items() if key != name}
    elif isinstance(reference, list):
        for place, part in enumerate(reference):
            for other in variations(part):
                yield [*example(reference[:place]), other, *example(reference[place + 1 :])]


def reference_problems(reference: Any, path: str, is_field: bool = False) -> Iterator[str]:
    """Misuses of `$one_of` and `$optional`. The other functions here assume that there is none."""
    if isinstance(reference, list):
        for place, part in enumerate(reference):
            yield from reference_problems(part, f"{path}[{place}]")
    elif is_choice(reference) or (isinstance(reference, dict) and OPTIONAL in reference):
        options = reference.get(ONE_OF)
        if not isinstance(options, list) or not options:
            yield f"{path}: expected {ONE_OF} to list at least one value, found {brief(options)}"
            return
        if extra := sorted(reference.keys() - {ONE_OF, OPTIONAL}):
            yield f"{path}: only {OPTIONAL} may stand beside {ONE_OF}, found {brief(extra)}"
        if OPTIONAL in reference and not (is_field and isinstance(reference[OPTIONAL], bool)):
            yield f"{path}: {OPTIONAL} must be true or false, on the value of a field"
        yield from reference_problems(options, f"{path}.{ONE_OF}")
    elif isinstance(reference, dict):
        for name, part in reference.items():
            yield from reference_problems(part, f"{path}.{name}", is_field=True)
