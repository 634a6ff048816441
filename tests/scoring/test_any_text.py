import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoring

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)

SCHEMA = {"properties": {"x": {"multipleOf": 0.5}}, "additionalProperties": {"type": "integer"}}
TOOLS = [{"name": "f", "parameters": SCHEMA}]
CARD = {"source_id": "S", "quote": "5 m", "start": 0, "end": 3, "quantities": ["5 m"]}
PIECES = [
    "<think>",
    "</think>",
    "```",
    "<eos>",
    "Answer: ",
    "答えは",
    "A",
    " or ",
    "5 m",
    "\ud800",
    *'{}[]",:\\\n',
]

texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join)
leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=5)
cards = st.fixed_dictionaries({name: st.just(right) | leaves for name, right in CARD.items()})
calls = st.dictionaries(st.sampled_from(["x", "\ud800"]), leaves).map(
    lambda arguments: {"tool_calls": [{"name": "f", "arguments": arguments}]}
)


def reasons_for(output):
    with contextlib.suppress(scoring.AnswerError):
        scoring.parse_answer(output)
    assert scoring.extract_choice(output, ["x", "y"]) in ("A", "B", None)
    assert scoring.quantity_in(output, "5 m") <= ("5 m" in output)
    return [
        scoring.score_json(output, {"x": [1]}).reason,
        scoring.score_tool_calls(output, TOOLS, [{"name": "f", "arguments": {"x": 1}}]).reason,
        scoring.score_citation(output, "5 m", 0, 3).reason,
        scoring.score_evidence_card(output, {"S": "5 m"}, CARD).reason,
    ]


@seeded
@given(texts | (values | cards | calls).map(json.dumps))
def test_any_output_gets_a_verdict_whose_reason_can_be_saved(output):
    assert all(reason.encode() for reason in reasons_for(output))


@seeded
@given(values, st.sampled_from(["{}", "```json\n{}\n```", "<think>x</think>{}<eos>", "x</think>\n{}"]))
def test_wrappers_never_change_a_value(value, wrapper):
    text = json.dumps(value)
    assert scoring.parse_answer(wrapper.format(text)) == json.loads(text)


@seeded
@given(texts)
def test_words_cover_all_but_the_space_in_order(text):
    spans = scoring.word_spans(text)
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    assert edges == sorted(edges)
    gaps = "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    assert not gaps.replace("\u200b", "").replace("\ufeff", "").strip()


# Long enough that a quadratic path would not finish.
@pytest.mark.parametrize(
    ("opening", "repeated"),
    [
        *(("", one) for one in ["[", '{"a":', "9", "`", "<eos> ", "(", "A\n", "Answer: A or ", "25 m", "答"]),
        ("1e", "9"),
        ("0.", "1"),
        ("Answer:", " \n"),
        ("x", "\n "),
        ("```", "a"),
        ('["</think>', '\\"'),
        ('"</think>"', '"'),
    ],
)
def test_no_long_output_is_slow(opening, repeated):
    output = opening + repeated * (150_000 // len(repeated))
    assert all(len(reason) < 300 for reason in reasons_for(output))
    assert scoring.word_spans(output)
