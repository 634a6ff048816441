"""Typed JSON and JSON Lines: strict on the way in, atomic on the way out.

A class with a `format` field is a stored format. The field's default is the newest version known here.
"""

import io
import json
import math
import re
import reprlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, cast, get_args, get_origin

import attrs
import cattrs
import jsonlines
from cattrs.v import format_exception

from pibench import disk
from pibench.errors import BadInput

T = TypeVar("T")

MAX_NESTING = 100
SCHEMA_KEY = "$schema"

_converter = cattrs.Converter(forbid_extra_keys=True, unstruct_collection_overrides={tuple: list})


class _WrongType(TypeError):
    def __init__(self, expected: str, found: object) -> None:
        super().__init__(f"expected {expected}, found {reprlib.repr(found)}")


def _refuse_other_types(kind: Any, expected: str, *accepted: type) -> None:
    """cattrs would turn "false" into True and a string into a tuple of letters."""
    convert = _converter.get_structure_hook(kind, cache_result=False)

    def structure(value: object, target: object) -> Any:
        if type(value) not in accepted:
            raise _WrongType(expected, value)
        return value if type(value) is kind else convert(value, target)

    if isinstance(kind, type):
        _converter.register_structure_hook(kind, structure)
    else:
        _converter.register_structure_hook_func(lambda other: other == kind, structure)


_refuse_other_types(str, "text", str)
_refuse_other_types(bool, "true or false", bool)  # Before int, whose hook it would inherit.
_refuse_other_types(int, "a whole number", int)
_refuse_other_types(float, "a number", float, int)
_refuse_other_types(tuple[str, ...], "a list of texts", list, tuple)


def _numbers(kind: Any, expected: str, *accepted: type) -> None:
    """Long lists of numbers, checked without a Python call for each. Their field makes an array of them."""

    def structure(values: Any, _: object) -> Any:
        if type(values) not in (list, tuple, array) or not set(map(type, values)).issubset(accepted):
            raise _WrongType(expected, values)
        return values

    _converter.register_structure_hook_func(lambda other: other == kind, structure)
    _converter.register_unstructure_hook_func(lambda other: other == kind, list)


_numbers(Sequence[int], "a list of whole numbers", int)
_numbers(Sequence[float], "a list of numbers", float, int)


def _one_of(kind: Any) -> Callable[[object, object], object]:
    options: tuple[object, ...] = get_args(kind)

    def structure(value: object, _: object) -> object:
        """Returns the option itself, which a million records then share."""
        if value not in options or type(value) is not type(option := options[options.index(value)]):
            raise _WrongType(f"one of {', '.join(map(str, options))}", value)
        return option

    return structure


def _is_literal(kind: Any) -> bool:
    return get_origin(kind) is Literal


_converter.register_structure_hook_factory(_is_literal, _one_of)


def _describe(error: BaseException, kind: type | None) -> str:
    if isinstance(error, _WrongType) or type(error) in (ValueError, OverflowError):
        return str(error.args[0])
    return format_exception(error, kind)


def structure(value: object, kind: type[T], where: str) -> T:
    """Plain data as `kind`, or an error that names every wrong field."""
    if (newest := _newest_format(cast(type, kind))) is not None:
        if not isinstance(value, dict):
            raise BadInput(f"{where}: {_WrongType('an object', value)}")
        if newest and isinstance(found := value.get("format"), int) and found > newest:
            raise BadInput(
                f"{where} has format {found}, and this pibench reads up to {newest}. Upgrade pibench."
            )
    try:
        return _converter.structure(value, kind)
    except cattrs.BaseValidationError as error:
        raise BadInput(f"{where}:", cattrs.transform_error(error, format_exception=_describe)) from None


@cache
def _newest_format(kind: type) -> int | None:
    """0 for a class that is no stored format, and None for what is no attrs class."""
    if not attrs.has(kind):
        return None
    field = attrs.fields_dict(kind).get("format")
    return cast(int, field.default) if field else 0


def plain(value: object) -> Any:
    """Records and configs as plain JSON data."""
    return _converter.unstructure(value)


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} appears twice")
    return value


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(f"{literal} is not a finite number")
    return number


_decoder = json.JSONDecoder(object_pairs_hook=unique_keys, parse_constant=_finite, parse_float=_finite)


def nests_deeper(value: object, limit: int) -> bool:
    level = [value]
    for _ in range(limit):
        children = (part.values() if isinstance(part, dict) else part for part in level)
        level = [child for some in children for child in some if isinstance(child, dict | list)]  # type: ignore[attr-defined]
    return bool(level)


def parse(content: bytes, where: str) -> Any:
    try:
        value = _decoder.decode(disk.text_of(content, where))
    except ValueError as error:
        raise BadInput(f"{where} is not valid JSON: {error}") from None
    except RecursionError:
        raise _too_deep(where) from None
    could_nest = content.count(b"[") + content.count(b"{") > MAX_NESTING
    if could_nest and isinstance(value, dict | list) and nests_deeper(value, MAX_NESTING):
        raise _too_deep(where)
    return value


def _too_deep(where: str) -> BadInput:
    return BadInput(f"{where} nests deeper than {MAX_NESTING} levels.")


def read_json(path: Path, kind: type[T]) -> T:
    return structure(parse(disk.read_bytes(path), str(path)), kind, str(path))


def read_config(path: Path, kind: type[T]) -> T:
    """A file that people edit. It may name a JSON Schema for their editor, which is never opened here."""
    value = parse(disk.read_bytes(path), str(path))
    if isinstance(value, dict) and isinstance(value.get(SCHEMA_KEY), str):
        del value[SCHEMA_KEY]
    return structure(value, kind, str(path))


def read_lines(path: Path, kind: type[T]) -> list[T]:
    return read_lines_with(path, lambda value, where: structure(value, kind, where))


def read_lines_with(
    path: Path, build: Callable[[Any, str], T], lines: Iterable[bytes] | None = None
) -> list[T]:
    """Call `build(value, where)` on each line, and report all the bad lines at once."""
    values, problems = [], []
    for number, line in enumerate(disk.lines_of(path) if lines is None else lines, 1):
        if not line.isspace():
            try:
                values.append(build(parse(line, where := f"line {number}"), where))
            except BadInput as error:
                problems += error.lines()
    if problems:
        raise BadInput(f"{path} cannot be read:", problems)
    return values


# Other tools split lines at these three. A lone surrogate has no UTF-8 form.
_NEEDS_ESCAPE = re.compile(r"[\x85\u2028\u2029\ud800-\udfff]")
_ENCODERS = {
    indent: json.JSONEncoder(ensure_ascii=False, allow_nan=False, indent=indent, default=plain)
    for indent in (None, 2)
}


def _dumps(value: object, indent: int | None = None) -> str:
    text = _ENCODERS[indent].encode(value)
    return text if text.isascii() else _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def json_bytes(value: object) -> bytes:
    return (_dumps(value, indent=2) + "\n").encode()


def lines_bytes(values: Iterable[object]) -> bytes:
    buffer = io.BytesIO()
    jsonlines.Writer(buffer, dumps=_dumps).write_all(values)
    return buffer.getvalue()


def write_json(path: Path, value: object) -> None:
    disk.write(path, json_bytes(value))
