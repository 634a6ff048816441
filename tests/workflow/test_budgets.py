import pytest

from pibench.tasks.item import Reply, Trail
from tests.workflow.plays import (
    DELIVERY,
    GARNET,
    IDEAL,
    INPUTS,
    TOOLS,
    call,
    calls,
    each,
    ending,
    nodes,
    play,
    rejections,
    results,
    task,
)

SEARCH = call("search", query="lithium")


def test_each_ask_gets_the_smaller_of_the_call_limit_and_what_the_item_has_left():
    trail = play(*each(IDEAL, output_tokens=10, prompt_tokens=10**6), max_new_tokens=25, item_tokens=50)
    assert [ask.max_new_tokens for ask in trail.asks] == [25, 25, 25, 20, 10]
    assert ending(trail) == "delivered"


@pytest.mark.parametrize(("tokens", "allowances"), [(40, [40, 30, 20, 10]), (41, [41, 31, 21, 11, 1])])
def test_a_call_is_made_only_while_one_token_is_left(tokens, allowances):
    cut = Reply(text="{", finish_reason="length", output_tokens=1)
    trail = play(*each(IDEAL[:4], output_tokens=10), cut, item_tokens=tokens)
    assert [ask.max_new_tokens for ask in trail.asks] == allowances
    assert ending(trail) == ("over_budget", "item_tokens")


def test_rejected_replies_are_charged_their_tokens():
    trail = play(*each(["no", *IDEAL], output_tokens=10), item_tokens=50)
    assert ending(trail) == ("over_budget", "item_tokens")


@pytest.mark.parametrize(("limit", "end"), [(6, "delivered"), (5, ("over_budget", "model_calls"))])
def test_model_calls_include_corrections_and_stop_at_the_limit(limit, end):
    trail = play("no", *IDEAL, model_calls=limit)
    assert (ending(trail), len(trail.asks)) == (end, limit)


def test_tool_requests_may_reach_the_limit_over_several_rounds():
    trail = play(*IDEAL[:4], calls(*[SEARCH] * 4), calls(*[SEARCH] * 3), DELIVERY, corrections=0)
    assert ending(trail) == "delivered"
    assert [result["id"] for result in results(trail)] == [f"T{number}" for number in range(1, 9)]
    warned = ["No tool requests are left" in ask.messages[-1].content for ask in trail.asks]
    assert warned == [False] * 6 + [True]


def test_a_round_one_past_the_tool_limit_runs_nothing():
    script = (*IDEAL[:4], calls(*[SEARCH] * 8), DELIVERY)
    stopped, corrected = play(*script, corrections=0), play(*script)
    assert (ending(stopped), ending(corrected)) == (("over_budget", "tool_requests"), "delivered")
    assert len(results(stopped)) == len(results(corrected)) == 1


def test_a_refused_request_is_charged():
    trail = play(*IDEAL[:3], calls(call("density", structure="LLZO")), TOOLS, tool_requests=1, corrections=0)
    assert ending(trail) == ("over_budget", "tool_requests")


@pytest.mark.parametrize("limit", [0, 1, 4])
def test_corrections_stop_at_the_limit(limit):
    assert ending(play(*["no"] * limit, *IDEAL, corrections=limit)) == "delivered"
    past = play(*["no"] * (limit + 1), *IDEAL, corrections=limit)
    assert (ending(past), nodes(past).count("correct")) == (("malformed", "corrections"), limit)


def test_corrections_are_counted_over_the_whole_item():
    trail = play("no", INPUTS, "no", *IDEAL[1:], corrections=1)
    assert (ending(trail), len(rejections(trail))) == (("malformed", "corrections"), 2)


@pytest.mark.parametrize("limit", range(1, 13))
def test_exactly_as_many_graph_steps_are_taken_as_allowed(limit):
    whole, trail = play(*IDEAL), play(*IDEAL, graph_steps=limit)
    assert trail.steps[:limit] == whole.steps[:limit]
    assert nodes(trail)[limit:] == ([] if limit == 12 else ["stop"])
    assert ending(trail) == ("delivered" if limit == 12 else ("over_budget", "graph_steps"))


def test_the_clock_allows_its_limit_and_no_more():
    assert ending(play(*each(IDEAL, seconds=2.0), seconds=10)) == "delivered"
    late = play(*each(IDEAL, seconds=2.0), seconds=9.999)
    assert (ending(late), late.clock_cut) == (("over_budget", "seconds"), 10)
    assert "after step 10" in GARNET.score(late).reason


@pytest.mark.parametrize("limit", [1, 3, 5, 7, 9, 11])
@pytest.mark.parametrize("seconds_elsewhere", [0.0, 1000.0])
def test_a_replay_is_cut_where_the_original_was_on_any_machine(limit, seconds_elsewhere):
    original = play(*each(IDEAL, seconds=2.0), seconds=limit)
    replay = Trail(clock_cut=original.clock_cut, replay_clock=True)
    conversation = GARNET.converse(task(seconds=limit), replay)
    asks = [next(conversation)]
    with pytest.raises(StopIteration):
        for reply in each(IDEAL, seconds=seconds_elsewhere):
            replay.replies.append(reply)
            asks.append(conversation.send(reply))
    assert (asks, replay.steps) == (original.asks, original.steps)
