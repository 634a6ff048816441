"""What a row's cells mean under each way of scoring: the fields of its bank line."""

import re
from collections.abc import Callable
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import scoring
from pibench.errors import BadInput
from pibench.tables import Row

Line = dict[str, Any]

_OPTION_PREFIXES = ("", "option_", "choice_")


class Cells:
    """A row that notes which columns were looked at, so that the user can be told of the others."""

    def __init__(self, row: Row, used: set[str]) -> None:
        self.row, self.used = row, used

    def raw(self, column: str) -> str:
        self.used.add(column)
        return self.row.cells.get(column, "")

    def __getitem__(self, column: str) -> str:
        return self.raw(column).strip()

    def needed(self, column: str) -> str:
        if not self[column]:
            raise BadInput(f"{column}: the cell is empty")
        return self[column]

    def json(self, column: str) -> Any:
        try:
            return scoring.parse_answer(self.needed(column))
        except scoring.AnswerError as error:
            raise BadInput(f"{column}: expected JSON: {error.__cause__ or error}") from None

    def texts(self, column: str) -> list[str] | None:
        """The cell's JSON list of texts, if it is one."""
        value = json_or_none(self[column])
        return value if isinstance(value, list) and all(isinstance(part, str) for part in value) else None


def json_or_none(text: str) -> Any:
    try:
        return scoring.parse_answer(text) if text.lstrip().startswith(("[", "{")) else None
    except scoring.AnswerError:
        return None


def option_columns(columns: tuple[str, ...]) -> list[str]:
    for prefix in _OPTION_PREFIXES:
        if f"{prefix}a" in columns and f"{prefix}b" in columns:
            names = [prefix + letter for letter in ascii_lowercase]
            return names[: next((at for at, name in enumerate(names) if name not in columns), None)]
    return []


def _short_answer(cells: Cells) -> Line:
    first, *others = cells.texts("answer") or [cells.needed("answer")]
    return {"prompt": cells["question"], "reference": first, "also_accepted": others}


def _numeric(cells: Cells) -> Line:
    reference = f"{cells.needed('answer')} {cells['unit']}".strip()
    tolerance = {"tolerance": cells["tolerance"]} if cells["tolerance"] else {}
    return {"prompt": cells["question"], "reference": reference, **tolerance}


def _choice(cells: Cells) -> Line:
    if "choices" not in cells.row.cells:
        choices = [cells[name] for name in option_columns(tuple(cells.row.cells))]
    elif (listed := cells.texts("choices")) is not None:
        choices = listed
    else:
        raise BadInput('choices: expected a JSON list of texts, like ["iron", "tin"]')
    while choices and not choices[-1]:
        choices.pop()
    answer, letters = cells.needed("answer"), ascii_uppercase[: len(choices) or None]
    meant = {letter for letter, text in zip(letters, choices, strict=False) if text == answer}
    if (label := re.fullmatch(r"\(?([A-Za-z])[.)]?", answer)) and label[1].upper() in letters:
        meant.add(label[1].upper())
    if len(meant) > 1:
        raise BadInput(f"answer: {answer!r} may mean {' or '.join(sorted(meant))}. Write a letter as (A)")
    if not meant:
        raise BadInput(f"answer: expected a letter to {letters[-1]} or an option's text, found {answer!r}")
    return {"prompt": cells["question"], "choices": choices, "reference": meant.pop()}


def _json(cells: Cells) -> Line:
    return {"prompt": cells["question"], "reference": cells.json("answer")}


def _tool_calls(cells: Cells) -> Line:
    calls = cells.json("answer")
    if isinstance(calls, dict):
        calls = calls.get("tool_calls", calls)
    return {
        "tools": _functions(cells.json("tools")),
        "conversation": [{"role": "user", "content": cells["question"]}],
        "reference": _functions(calls),
    }


def _functions(value: Any) -> list[Any]:
    """One or several, each bare or wrapped as {"type": "function", "function": ...}."""
    return [one.get("function", one) if isinstance(one, dict) else one for one in _as_list(value)]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _quote(cells: Cells) -> Line:
    if not (start := cells["start"]):
        return {"quote": cells.needed("answer")}
    if not re.fullmatch("[0-9]{1,12}", start):
        raise BadInput(f"start: expected a whole number, found {start!r}")
    return {"quote": cells.needed("answer"), "start": int(start)}


def _source(cells: Cells) -> Line:
    cells.needed("source")
    return {"text": cells.raw("source")} | ({"doi": cells["doi"]} if cells["doi"] else {})


def _citation(cells: Cells) -> Line:
    return {"source": _source(cells), "question": cells["question"], "reference": _quote(cells)}


def _evidence_card(cells: Cells) -> Line:
    sources = _as_list(cells.json("sources")) if cells["sources"] else [_source(cells)]
    quantities = cells.texts("quantities")
    if quantities is None:
        quantities = [part.strip() for part in cells["quantities"].split(";") if part.strip()]
    named = {"source_id": cells["source_id"]} if cells["source_id"] else {}
    reference = _quote(cells) | named | {"quantities": quantities}
    return {"sources": sources, "question": cells["question"], "reference": reference}


def _custom(cells: Cells) -> Line:
    cells.used.update(cells.row.cells)
    return {"prompt": cells["question"], "reference": cells["answer"], "row": cells.row.cells}


FIELDS: dict[str, Callable[[Cells], Line]] = {
    "exact": _short_answer,
    "contains": _short_answer,
    "numeric": _numeric,
    "choice": _choice,
    "json": _json,
    "tool_calls": _tool_calls,
    "citation": _citation,
    "evidence_card": _evidence_card,
    "custom": _custom,
}
