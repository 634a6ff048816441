"""A probe that expects the wrong scores would fail `verify` on a sound bank."""

from itertools import product
from random import Random
from string import ascii_uppercase

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pibench.banks.checks import item_problems
from pibench.study.protocol import Task
from pibench.tasks.attempt import rehearse
from pibench.tasks.choice import ChoiceItem
from pibench.tasks.evidence_card import Card, EvidenceCardItem
from pibench.tasks.item import Source
from pibench.tasks.json_answer import JsonItem
from pibench.tasks.numeric import NumericItem
from pibench.tasks.short_answer import ContainsItem, ExactItem
from pibench.tasks.tool_calls import Call, Tool, ToolCallsItem, Turn

TASK = Task(bank="data/test.jsonl", max_new_tokens=64)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)

WORDS = ["", "a", "A", "as", "5", "true", "zq", "</think>", "<think>", "```", "<eos>", '"', "试"]
leaves = st.sampled_from([None, True, False, 0, 1, -1, 2, 15, 0.5, 1e23, 10**23, 1e-9, *WORDS])


def choices(inner, **extra):
    return st.lists(inner, min_size=1, max_size=2).map(lambda options: {"$one_of": options, **extra})


def objects(inner):
    return st.dictionaries(st.sampled_from(WORDS), inner | choices(inner, **{"$optional": True}), max_size=3)


references = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=3) | objects(inner) | choices(inner), max_leaves=5
)
PIECES = ["5 m", "5 m and 5 m", "0.5 mW", "−5 °C", "5%", "158", "5千克", "~1,200 h", "room temperature"]


def assert_probes_hold(item):
    assume(not any(item.problems(TASK)))
    for probe in item.probes(TASK, Random(0)):
        scores = item.score(rehearse(item, TASK, probe.outputs)).scores
        assert {name: scores[name] for name in probe.expected} == probe.expected, probe


@seeded
@given(references)
def test_probes_hold_for_any_json_reference(reference):
    assert_probes_hold(JsonItem(id="j", prompt="p", reference=reference))


@seeded
@given(st.lists(st.builds(Call, st.sampled_from("fg"), objects(references)), max_size=3))
def test_probes_hold_for_any_calls(calls):
    tools = tuple(Tool(name=name, parameters={"additionalProperties": True}) for name in "fg")
    turns = (Turn(role="user", content="Go."),)
    assert_probes_hold(ToolCallsItem(id="c", tools=tools, conversation=turns, reference=tuple(calls)))


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=3), *[st.sampled_from(WORDS)] * 3)
def test_probes_hold_for_any_card(quantities, before, inside, after):
    quote = "; ".join([*quantities, inside])
    span = {"start": len(before), "end": len(before) + len(quote)}
    card = Card(source_id="S", quote=quote, quantities=tuple(quantities), **span)
    sources = (Source("S", "10.5555/s", before + quote + after),)
    assert_probes_hold(EvidenceCardItem(id="e", sources=sources, question="q", reference=card))


SHORT = [
    "5",
    "007",
    "NA",
    "a",
    "As",
    "No.",
    "1e5",
    "1/2",
    "-5",
    "C++",
    "It is",
    "東京",
    "é",
    "Straße",
    ".",
    "zq",
    "a b",
]


@pytest.mark.parametrize("kind", [ExactItem, ContainsItem])
@pytest.mark.parametrize("match_case", [False, True])
def test_probes_hold_for_any_short_answer(kind, match_case):
    for first, others in product(SHORT, [(), *((text,) for text in SHORT)]):
        assert_sound(kind(id="s", prompt="p", reference=first, also_accepted=others, match_case=match_case))


def test_probes_hold_for_any_quantity():
    numbers = ["0", "5", "-0.25", "1,200", "1/3", "6.02e23", "1e-150", "3 million"]
    units = [
        "",
        " MPa",
        "%",
        " °C",
        " g/cm³",
        " W/(m K)",
        " S cm−1",
        "米",
        " light bulbs",
        " m2",
        " km/h.",
        " in.",
    ]
    for number, unit, tolerance in product(numbers, units, ["0", "0.5", "300%"]):
        assert_sound(NumericItem(id="n", prompt="p", reference=number + unit, tolerance=tolerance))


def test_probes_hold_for_any_option():
    for choices in [(), ("B", "A"), ("or", ")", "."), tuple(ascii_uppercase)]:
        for letter in ascii_uppercase[: len(choices) or None]:
            assert_sound(ChoiceItem(id="c", prompt="p", choices=choices, reference=letter))


def assert_sound(item):
    assert item_problems(item, TASK) == []
    for probe in item.probes(TASK, Random(repr(item))):
        scores = item.score(rehearse(item, TASK, probe.outputs)).scores
        assert {name: scores[name] for name in probe.expected} == probe.expected, (item, probe)
