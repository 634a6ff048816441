"""Probes of tool calls."""

from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import Any

from pibench.tasks.item import Probe
from pibench.tasks.probes.syntax import probe, syntax_probes
from pibench.tasks.probes.values import MAX_VARIATIONS, unseen, without, wrong_values
from pibench.tasks.single_turn import SingleTurnItem, json_text
from scoring.references import example, is_optional, variations

Calls = list[dict[str, Any]]


def call_probes(item: SingleTurnItem, reference: Calls, random: Random) -> Iterator[Probe]:
    calls, stranger = example(reference), unseen(item)
    yield from syntax_probes(item, {"tool_calls": calls}, random)
    yield item.void("bare list", json_text(calls))
    yield item.void("field beside the calls", json_text({"tool_calls": calls, "note": "done"}))
    unknown = {"name": stranger, "arguments": {}}
    yield _calls("unknown tool", [*calls[1:], unknown], valid=1, schema=0, names=0, correct=0)
    for other in islice(variations(reference), MAX_VARIATIONS):
        yield item.right("another accepted value", json_text({"tool_calls": other}))
    if len(calls) > 1:
        yield item.right("calls reordered", json_text({"tool_calls": calls[::-1]}))
    if calls:
        yield _calls("repeated call", [*calls, random.choice(calls)], valid=1, schema=1, names=0, correct=0)
        yield _calls("missing call", random.sample(calls, len(calls) - 1), schema=1, names=0, correct=0)
        yield from _probes_of_one_call(item, reference, random.randrange(len(calls)), stranger, random)


def _probes_of_one_call(
    item: SingleTurnItem, reference: Calls, place: int, stranger: str, random: Random
) -> Iterator[Probe]:
    calls = example(reference)
    call, arguments = calls[place], calls[place]["arguments"]

    def changed(**fields: object) -> Calls:
        return [*calls[:place], call | fields, *calls[place + 1 :]]

    yield item.void("field inside a call", json_text({"tool_calls": changed(id="call_1")}))
    yield item.void("arguments as text", json_text({"tool_calls": changed(arguments=json_text(arguments))}))
    yield _calls("unknown argument", changed(arguments=arguments | {stranger: 1}), names=1, correct=0)
    for name, wrong in wrong_values(arguments, reference, random):
        yield _calls(name, changed(arguments=wrong), valid=1, names=1, correct=0)
    # Only what every call to this tool needs: another call's reference could accept the shorter call.
    rivals = [other["arguments"] for other in reference if other["name"] == call["name"]]
    needed = [name for name in arguments if all(name in r and not is_optional(r[name]) for r in rivals)]
    if needed:
        shorter = without(arguments, random.choice(needed))
        yield _calls("missing argument", changed(arguments=shorter), valid=1, names=1, correct=0)


def _calls(name: str, calls: Calls, **expected: float) -> Probe:
    return probe(name, {"tool_calls": calls}, **expected)
