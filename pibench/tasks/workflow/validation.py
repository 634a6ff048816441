"""The rules by which a reply is accepted into the dossier, or rejected."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import scoring
from pibench.tasks.item import Reply
from pibench.tasks.single_turn import json_text
from pibench.tasks.workflow import prompts, tools
from pibench.tasks.workflow.dossier import Claim, Delivery, Dossier, Fault, Plan, defused
from pibench.tasks.workflow.grounding import Grounds

Stage = Literal["inputs", "evidence", "plan", "tool_calls", "delivery"]

MIN_SOURCES = 2
MIN_QUOTE_LENGTH = 8
MAX_CLAIMS = 100

PLAN_FIELDS = ("hypothesis", "controls", "measurements")

_TEXT = {"type": "string"}


def _object(required: Mapping[str, Any], optional: Iterable[str] = ()) -> dict[str, Any]:
    """A schema in which the optional fields are texts."""
    properties = {**required, **dict.fromkeys(optional, _TEXT)}
    return {
        "type": "object",
        "required": [*required],
        "properties": properties,
        "additionalProperties": False,
    }


_CLAIM = _object({"text": _TEXT, "cites": {"type": "array", "minItems": 1, "items": _TEXT}})
_CLAIMS = {"type": "array", "minItems": 1, "maxItems": MAX_CLAIMS, "items": _CLAIM}
_DELIVERY = _object({"claims": _CLAIMS, "limits": _TEXT}, PLAN_FIELDS)


def validate(reply: Reply, stage: Stage, dossier: Dossier, requests_left: int) -> tuple[Stage, Any]:
    """Enter a reply in the dossier and return what it was accepted as, with its content. Or raise a Fault."""
    value = _parse(reply)
    if stage == "tool_calls" or (stage == "delivery" and isinstance(value, dict) and value.get("tool_calls")):
        _accept_tool_calls(value, dossier, requests_left)
        return "tool_calls", value
    _ACCEPT[stage](value, dossier)
    return stage, value


def _parse(reply: Reply) -> Any:
    cut_off = Fault("cut_off", "the reply was cut off at the token limit. Be brief.")
    try:
        value = scoring.parse_answer(reply.text)
    except scoring.AnswerError as error:
        if error.reason == "unfinished_thinking":
            raise Fault(error.reason, f"{error}.") from None
        if reply.finish_reason == "length":
            raise cut_off from None
        raise Fault("empty" if error.reason == "empty" else "malformed", f"{error}.") from None
    if reply.finish_reason == "length":
        raise cut_off
    try:
        json_text(value).encode()
    except UnicodeEncodeError:
        raise Fault("malformed", "the reply holds half of a surrogate pair.") from None
    return value


def _require_shape(value: Any, schema: Mapping[str, Any]) -> None:
    if error := scoring.schema_error(value, schema):
        raise Fault("malformed", f"{error}.")


def _require_words(texts: Iterable[tuple[str, str]]) -> None:
    for name, text in texts:
        if not any(map(str.isalpha, defused(text))):
            raise Fault("malformed", f"{name} has no words.")


def _raise_worst(faults: Iterable[Fault]) -> None:
    """An invented result is on record even where a lesser fault comes before it."""
    if worst := min(faults, key=lambda fault: fault.kind != "invented_result", default=None):
        raise worst


def _accept_inputs(value: Any, dossier: Dossier) -> None:
    _require_shape(value, _object({"can_calculate": {"type": "boolean"}}))
    if value["can_calculate"] != bool(dossier.inputs.structures):
        needs = "a structure calculation can run exactly when a structure is verified."
        raise Fault("unsupported", f"{needs} {prompts.structures(dossier.inputs)}.")


def _accept_evidence(value: Any, dossier: Dossier) -> None:
    names = [source.id for source in dossier.inputs.sources]
    _require_shape(value, _object({}, names) | {"minProperties": MIN_SOURCES})
    quotes = {}
    for name in filter(value.__contains__, names):
        if len(value[name].strip()) < MIN_QUOTE_LENGTH:
            raise Fault("unsupported", f"the quote from {name} is under {MIN_QUOTE_LENGTH} characters.")
        try:
            quotes[name] = tools.locate(dossier.inputs, name, value[name])
        except tools.Refusal as refusal:
            raise Fault("unsupported", f"{refusal}.") from None
    dossier.quotes = quotes


def _accept_plan(value: Any, dossier: Dossier) -> None:
    _require_shape(value, _object(dict.fromkeys(PLAN_FIELDS, _TEXT)))
    _require_words(value.items())
    grounds = Grounds(dossier.inputs, dossier.results)
    _raise_worst(fault for text in value.values() for fault in grounds.report_faults(text))
    dossier.plan = value


def _accept_tool_calls(value: Any, dossier: Dossier, requests_left: int) -> None:
    if error := scoring.check_calls(value, tools.DECLARATIONS):
        raise Fault("malformed", f"{error}.")
    if (count := len(value["tool_calls"])) > requests_left:
        raise Fault(
            "too_many_tools", f"tool requests left: {requests_left}; asked for: {count}. None was run."
        )
    dossier.requested = value["tool_calls"]


def _accept_delivery(value: Any, dossier: Dossier) -> None:
    _require_shape(value, _DELIVERY)
    prose = {name: text for name, text in value.items() if name != "claims"}
    claims = tuple(Claim(claim["text"], tuple(dict.fromkeys(claim["cites"]))) for claim in value["claims"])
    _require_words([*prose.items(), *(("a claim", claim.text) for claim in claims)])
    plan = Plan(*(prose.get(name, dossier.plan[name]) for name in PLAN_FIELDS))
    delivery = Delivery(claims, plan, prose["limits"], dossier.quotes, tuple(dossier.results))
    grounds = Grounds(dossier.inputs, dossier.results)
    _raise_worst(
        [fault for claim in claims for fault in grounds.claim_faults(claim, delivery)]
        + [fault for text in prose.values() for fault in grounds.report_faults(text)]
    )
    if not any(map(delivery.spans_behind, claims)):
        raise Fault("unsupported", "no claim cites a source.")
    dossier.delivery = delivery


_ACCEPT = {
    "inputs": _accept_inputs,
    "evidence": _accept_evidence,
    "plan": _accept_plan,
    "delivery": _accept_delivery,
}
