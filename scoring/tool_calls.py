"""Calls in the shared protocol: `{"tool_calls": [{"name": ..., "arguments": {...}}]}`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen

from scoring.answers import AnswerError, brief, parse_answer
from scoring.references import difference
from scoring.schemas import schema_error

Objects = Sequence[Mapping[str, Any]]

# Keywords by which a schema itself says which arguments may appear beside its `properties`.
_OPEN_KEYWORDS = frozenset(
    {"additionalProperties", "unevaluatedProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"}
)


@frozen(kw_only=True)
class ToolCallScore:
    """`valid`: follows the protocol. `schema`: every call fits a tool. `names`: the right tools, as often."""

    valid: bool = False
    schema: bool = False
    names: bool = False
    correct: bool = False
    reason: str


def score_tool_calls(output: str, tools: Objects, reference: Objects) -> ToolCallScore:
    try:
        value = parse_answer(output)
    except AnswerError as error:
        return ToolCallScore(reason=str(error))
    if malformed := _protocol_error(value):
        return ToolCallScore(reason=malformed)
    calls = value["tool_calls"]
    unfit, misnamed = _first_unfit(calls, tools), _name_difference(calls, reference)
    wrong = unfit or misnamed or _argument_difference(calls, reference)
    return ToolCallScore(
        valid=True,
        schema=not unfit,
        names=not misnamed,
        correct=not wrong,
        reason=wrong or "matches the reference",
    )


def check_calls(value: Any, tools: Objects) -> str | None:
    """Why a parsed answer is not a list of calls that these tools accept, if it is not."""
    return _protocol_error(value) or _first_unfit(value["tool_calls"], tools)


def _protocol_error(value: Any) -> str | None:
    if not (isinstance(value, dict) and value.keys() == {"tool_calls"} and type(value["tool_calls"]) is list):
        return f'expected {{"tool_calls": [...]}} and no other field, found {brief(value)}'
    for call in value["tool_calls"]:
        shape = {key: type(part) for key, part in call.items()} if isinstance(call, dict) else None
        if shape != {"name": str, "arguments": dict}:
            return f'expected {{"name": "...", "arguments": {{...}}}} and no other field, found {brief(call)}'
    return None


def _first_unfit(calls: Objects, tools: Objects) -> str | None:
    schemas = {tool["name"]: tool.get("parameters", {}) for tool in tools}
    for call in calls:
        name, arguments = call["name"], call["arguments"]
        if name not in schemas:
            return f"there is no tool named {brief(name)}"
        unknown = arguments.keys() - schemas[name].get("properties", {}).keys()
        if unknown and _OPEN_KEYWORDS.isdisjoint(schemas[name]):
            return f"{name} has no argument {brief(min(unknown))}"
        if error := schema_error(arguments, schemas[name]):
            return f"{name}: {error}"
    return None


def _name_difference(calls: Objects, reference: Objects) -> str | None:
    found, wanted = (Counter(call["name"] for call in some) for some in (calls, reference))
    if found == wanted:
        return None
    return f"expected calls to {brief(sorted(wanted.elements()))}, found {brief(sorted(found.elements()))}"


def _argument_difference(calls: Objects, reference: Objects) -> str | None:
    """Pair calls with references one to one. Accepted values can overlap, so first fit is not enough."""
    differences = [
        {
            place: difference(call["arguments"], wanted["arguments"], call["name"])
            for place, wanted in enumerate(reference)
            if wanted["name"] == call["name"]
        }
        for call in calls
    ]
    holders: dict[int, int] = {}

    def seat(call: int, tried: set[int]) -> bool:
        fitting = [place for place, wrong in differences[call].items() if wrong is None]
        for place in sorted(fitting, key=holders.__contains__):
            if place not in tried:
                tried.add(place)
                if place not in holders or seat(holders[place], tried):
                    holders[place] = call
                    return True
        return False

    for call, row in enumerate(differences):
        if not seat(call, set()):
            return next(wrong for place, wrong in row.items() if place not in holders)
    return None
