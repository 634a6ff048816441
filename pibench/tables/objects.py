"""JSON and JSON Lines: one object a row, in a list or one after another."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pibench import storage
from pibench.errors import BadInput
from pibench.tables.table import Row, Table, is_header, no_header, places_of, refuse_oversize

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")


class _Literal(float):
    """A number that remembers its spelling, so that 1.50 and 1e5 stay as they were written."""

    def __init__(self, text: str) -> None:
        self.text = text


# Data frames write NaN for an empty cell.
_decoder = json.JSONDecoder(
    object_pairs_hook=storage.unique_keys,
    parse_float=_Literal,
    parse_constant=lambda name: None if name == "NaN" else _Literal(name),
)


def read(path: Path, text: str, required: Sequence[str]) -> Table:
    columns: dict[str, str] = {}
    headings: dict[str, str] = {}
    places_by_keys: dict[tuple[str, ...], dict[str, int]] = {}
    rows: list[Row] = []
    for line, value in _values(path, text):
        if not isinstance(value, dict):
            raise BadInput(f"{path}, line {line}: expected an object for each row, found {_text(value):.40}.")
        keys, cells = tuple(value), [_text(cell) for cell in value.values()]
        if keys not in places_by_keys:
            places_by_keys[keys] = places_of(path, (line, list(keys)))
            columns |= dict.fromkeys(places_by_keys[keys], "")
            headings |= {name: keys[at] for name, at in places_by_keys[keys].items()}
        refuse_oversize(len(rows) + 1, len(columns), path)
        if any(map(str.strip, cells)):
            rows.append(Row(line, {name: cells[at] for name, at in places_by_keys[keys].items()}))
    if not is_header(columns, required):
        raise no_header(path, [list(columns)], required)
    return Table(path, tuple(columns), tuple(Row(row.line, columns | row.cells) for row in rows), headings)


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return value.text if isinstance(value, _Literal) else json.dumps(value, ensure_ascii=False)


def _values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each row with its line, which `json.loads` would not tell."""

    def after_space(at: int) -> int:
        return _SPACE.match(text, at).end()  # type: ignore[union-attr]

    at, end = after_space(0), len(text.rstrip())
    listed = text.startswith("[", at)
    if listed:
        if not text.endswith("]", 0, end):
            raise BadInput(f"{path} is not valid JSON: its list does not end with ']'. Is it cut short?")
        at, end = after_space(at + 1), end - 1
    line, counted = 1, 0
    while at < end:
        line, counted = line + text.count("\n", counted, at), at
        value, at = _decode(path, text, at, line)
        yield line, value
        at = after_space(at)
        if listed and at != end:
            if not text.startswith(",", at):
                raise BadInput(f"{path} is not valid JSON: no ',' or ']' follows the row at line {line}.")
            at = after_space(at + 1)


def _decode(path: Path, text: str, start: int, line: int) -> tuple[Any, int]:
    try:
        value, end = _decoder.raw_decode(text, start)
    except ValueError as error:
        raise BadInput(f"{path}: the row at line {line} is not valid JSON: {error}") from None
    except RecursionError:
        pass
    else:
        brackets = text.count("[", start, end) + text.count("{", start, end)
        if brackets <= storage.MAX_NESTING or not storage.nests_deeper([value], storage.MAX_NESTING + 1):
            return value, end
    raise BadInput(f"{path}, line {line}, nests deeper than {storage.MAX_NESTING} levels.")
