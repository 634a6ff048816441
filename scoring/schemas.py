"""JSON Schema (2020-12) for schemas and values that both come from strangers: offline and bounded."""

import json
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from scoring.answers import brief, printable
from scoring.references import comparable

PATTERN_SECONDS = 1.0


def schema_error(value: Any, schema: Mapping[str, Any]) -> str | None:
    """The first way in which a value breaks a schema, if any. 3.0 is not an integer."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With `$schema`, jsonschema would go back to its stock validator. An empty registry fetches nothing.
    own = {keyword: part for keyword, part in schema.items() if keyword != "$schema"}
    try:
        error = next(_validator_class()(own, registry=Registry()).iter_errors(value), None)
    except Unresolvable as unresolved:
        return f"the schema refers to {brief(unresolved.ref)}, which is not in it; nothing is fetched"
    except RecursionError:
        return "the schema refers to itself without end"
    except TimeoutError:
        return "a pattern in the schema takes too long to match"
    if error is None:
        return None
    path = printable(error.json_path)
    if error.validator == "required":
        absent = [name for name in error.validator_value if name not in error.instance]
        return f"{path} lacks the required {brief(absent)}"
    return f"{path}: {brief(error.instance)} breaks {brief({error.validator: error.validator_value})}"


def schema_problem(schema: Mapping[str, Any]) -> str | None:
    """Why a schema cannot be used, if it cannot."""
    return _problem_in(json.dumps(schema))


@lru_cache(maxsize=4096)
def _problem_in(text: str) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError

    schema = json.loads(text)
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return f"not a JSON Schema at {error.json_path}: {error.message}"
    except RecursionError:
        return "the schema nests too deeply"
    return next(_outside_references(schema), None)


def _outside_references(schema: Any) -> Iterator[str]:
    from referencing.jsonschema import DRAFT202012

    if isinstance(schema, dict):
        for keyword in ("$ref", "$dynamicRef"):
            if not schema.get(keyword, "#").startswith("#"):
                yield f"{keyword} {brief(schema[keyword])} is never fetched; copy its target into $defs"
        for part in DRAFT202012.subresources_of(schema):
            yield from _outside_references(part)


@cache
def _validator_class() -> Any:
    """Built on first use: importing jsonschema takes longer than most commands do."""
    import regex
    from jsonschema import Draft202012Validator, ValidationError, validators

    def pattern(_: Any, expression: str, value: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not regex.search(expression, value, timeout=PATTERN_SECONDS):
            yield ValidationError("no match")

    def unique_items(_: Any, wanted: bool, value: Any, __: Any) -> Iterator[ValidationError]:
        # The stock check compares every pair of objects.
        if wanted and isinstance(value, list) and len(set(map(comparable, value))) < len(value):
            yield ValidationError("a repeated element")

    def multiple_of(_: Any, step: float, value: Any, __: Any) -> Iterator[ValidationError]:
        # The stock check divides floats, and finds that 0.07 is no multiple of 0.01.
        if type(value) in (int, float) and Fraction(repr(value)) % Fraction(repr(step)):
            yield ValidationError("not a multiple")

    types = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
    keywords = {"pattern": pattern, "uniqueItems": unique_items, "multipleOf": multiple_of}
    return validators.extend(Draft202012Validator, keywords, type_checker=types)  # type: ignore[no-untyped-call]
