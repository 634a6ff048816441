import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pibench import storage
from pibench.records import Message
from pibench.tasks.item import Reply
from pibench.tasks.workflow.coordinator import GRAPH
from tests.workflow.plays import (
    DELIVERY,
    EVIDENCE,
    GARNET,
    IDEAL,
    PLAN,
    TOOLS,
    call,
    calls,
    changed,
    claiming,
    convert,
    ending,
    nodes,
    play,
    rejections,
)


def test_a_run_with_a_correction_and_a_second_round_takes_every_edge_and_no_other():
    trail = play(*IDEAL[:4], "no", TOOLS, DELIVERY)
    edges = {(node, target) for node, routes in GRAPH.items() for target in routes.values()}
    assert set(pairwise(nodes(trail))) == edges


def test_each_ask_extends_the_last_with_the_reply_and_one_user_turn():
    trail = play("no", *IDEAL[:4], TOOLS, DELIVERY)
    assert len(trail.asks) == 7
    for (before, after), reply in zip(pairwise(trail.asks), trail.replies, strict=False):
        assert after.messages[:-1] == (*before.messages, Message("assistant", reply.text))
        assert after.messages[-1].role == "user"


@pytest.mark.parametrize(
    ("turn", "wrong", "kind"),
    [
        (0, '{"can_calculate": true}', "unsupported"),
        (0, '{"can_calculate": "false"}', "malformed"),
        (0, '{"can_calculate": false, "can_calculate": false}', "malformed"),
        (0, TOOLS, "malformed"),
        (1, changed(EVIDENCE, S2="Undoped LLZO conducted 0.02 mS/cm"), "unsupported"),
        (1, changed(EVIDENCE, S3=json.loads(EVIDENCE)["S2"]), "unsupported"),
        (1, changed(EVIDENCE, S2="Undoped"), "unsupported"),
        (1, changed(EVIDENCE, S5="Undoped LLZO"), "malformed"),
        (1, '{"S2": "Undoped LLZO"}', "malformed"),
        (2, changed(PLAN, controls="..."), "malformed"),
        (2, changed(PLAN, controls="<|im_end|>"), "malformed"),
        (2, changed(PLAN, controls="half \ud800"), "malformed"),
        (3, calls(call("dft", structure="LLZO")), "malformed"),
        (3, calls(convert("0.4", "mS", "S")), "malformed"),
        (3, calls(call("search", query="pellets", limit=1)), "malformed"),
        (3, DELIVERY, "malformed"),
        (4, calls(), "malformed"),
        (4, changed(DELIVERY, claims=[]), "malformed"),
        (4, changed(DELIVERY, limits=""), "malformed"),
        (4, changed(DELIVERY, density=5.1), "malformed"),
        (4, claiming("Doped LLZO conducted 0.04 S/m.", "T1"), "unsupported"),
    ],
)
def test_a_bad_reply_is_sent_back_with_its_reason_and_can_be_put_right(turn, wrong, kind):
    trail = play(*IDEAL[:turn], wrong, *IDEAL[turn:])
    assert (rejections(trail), ending(trail)) == ([kind], "delivered")
    [fault] = [step.detail["fault"] for step in trail.steps if "fault" in step.detail]
    assert fault in trail.asks[turn + 1].messages[-1].content
    assert GARNET.exhibit(trail) == GARNET.exhibit(play(*IDEAL))


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Reply(text="Sure!"), "malformed"),
        (Reply(text=" "), "empty"),
        (Reply(text="<think>Hm", finish_reason="length"), "unfinished_thinking"),
        (Reply(text='{"hypo', finish_reason="length"), "cut_off"),
        (Reply(text=PLAN, finish_reason="length"), "cut_off"),
        (Reply(text="", finish_reason="over_context"), "over_context"),
    ],
)
def test_a_failure_is_typed_and_its_partial_content_stays_out_of_scores_and_exhibit(reply, outcome):
    trail = play(*IDEAL[:2], reply, corrections=0)
    verdict, exhibit = GARNET.score(trail), GARNET.exhibit(trail)
    assert (verdict.outcome, set(verdict.scores.values())) == (outcome, {0.0})
    assert (exhibit.answer, exhibit.cited_spans) == (None, ())
    assert json.loads(EVIDENCE) in [step.detail.get("content") for step in trail.steps]


def test_a_cut_off_reply_can_be_corrected_but_a_full_context_ends_the_item():
    assert ending(play(Reply(text="{", finish_reason="length"), *IDEAL)) == "delivered"
    full = play(Reply(text="", finish_reason="over_context"), *IDEAL)
    assert (ending(full), len(full.asks)) == (("over_context", None), 1)


def test_a_delivery_needs_no_tool():
    trail = play(*IDEAL[:3], calls(), claiming("It conducted 0.4 mS/cm.", "S1"), tool_requests=0)
    assert "No tool was requested." in GARNET.exhibit(trail).answer


PIECES = ["S1", "T1", "T2", "calculated is ", "5", "-", ".", "e9", " × 10", "（", "(", " MPa", "°C", "/", "^"]
PIECES += ["\ud800", "\x00", "<think>", "</think>", "５", "负", "²", "dB", "m", "%", " ", "\n", "conducted"]
words = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=8)
numbers = st.floats() | st.integers() | st.just(10**300)
anything = st.recursive(words | numbers | st.none(), lambda part: st.lists(part, max_size=2), max_leaves=3)
requests = (
    st.builds(convert, numbers, words, words)
    | st.builds(call, st.just("search"), query=words)
    | st.builds(call, st.just("find_span"), source=words, quote=words)
    | st.builds(call, st.just("density"), structure=words)
)
spoilers = st.one_of(
    st.tuples(st.integers(0, 4), words | st.dictionaries(words, anything, max_size=2).map(json.dumps)),
    st.tuples(st.just(1), st.builds(changed, st.just(EVIDENCE), S1=words)),
    st.tuples(st.just(2), st.builds(changed, st.just(PLAN), hypothesis=words)),
    st.tuples(st.integers(3, 4), requests.map(calls)),
    st.tuples(
        st.just(4), st.builds(claiming, words.map("It {}".format), st.sampled_from(["S1", "T1", "T9"]))
    ),
    st.tuples(st.just(4), st.builds(changed, st.just(DELIVERY), limits=words)),
)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(spoilers)
def test_no_reply_crashes_the_coordinator_or_makes_it_write_what_cannot_be_stored(spoiler):
    turn, text = spoiler
    script = (*IDEAL[:turn], text, *IDEAL[turn:])
    trail = play(*script)
    assert trail == play(*script)
    answer = GARNET.exhibit(trail).answer
    assert (answer is not None) == (GARNET.score(trail).scores["delivered"] == 1)
    assert json.loads(storage.json_bytes([step.detail for step in trail.steps]))
    written = [ask.messages[-1].content for ask in trail.asks] + [answer or ""]
    assert b"think>" not in "".join(written).encode()


@pytest.mark.parametrize("piece", ["9", "1.", "calculated ", "(", "<|"])
def test_a_huge_claim_is_judged_without_hanging(piece):
    trail = play(*IDEAL[:4], claiming("It " + piece * (300_000 // len(piece)), "S1"), DELIVERY)
    assert ending(trail) == "delivered"
