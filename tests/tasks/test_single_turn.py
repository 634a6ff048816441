import json

import pytest

from pibench import digests
from pibench.banks import read_banks
from pibench.study.protocol import Task
from pibench.tasks.attempt import rehearse
from pibench.tasks.item import Reply, Span
from tests.support.banks import LINES, QUOTE, SOURCE, line, study_of

TASK = Task(bank="data/test.jsonl", max_new_tokens=64)


@pytest.fixture(scope="module")
def items(tmp_path_factory):
    study = study_of(tmp_path_factory.mktemp("study"), map(line, LINES))
    return {item.kind: item for item in read_banks(study)["test"]}


@pytest.mark.parametrize("kind", LINES)
@pytest.mark.parametrize(
    ("text", "finish_reason", "outcome"),
    [
        ("{}", "stop", "answered"),
        ("{}", "length", "cut_off"),
        ("<think>x</think>", "length", "cut_off"),
        ("<think>{}", "length", "unfinished_thinking"),
        ("<think>{}", "stop", "unfinished_thinking"),
        ("<think>{}</think>", "stop", "empty"),
        ("", "over_context", "over_context"),
    ],
)
def test_only_a_finished_answer_scores(items, kind, text, finish_reason, outcome):
    item = items[kind]
    reply = Reply(text=text.format(*item.reference_outputs()), finish_reason=finish_reason)
    verdict = item.score(rehearse(item, TASK, [reply]))
    assert verdict.outcome == outcome
    assert verdict.scores == dict.fromkeys(item.score_names, outcome == "answered")


def test_prose_is_malformed_json_and_delivered_text_but_never_correct(items):
    verdicts = {kind: item.score(rehearse(item, TASK, ["No idea."])) for kind, item in items.items()}
    assert verdicts.pop("text").scores == {"delivered": 1}
    assert {verdict.outcome for verdict in verdicts.values()} == {"malformed"}
    assert items["text"].reviewed


def test_tool_results_become_alternating_plain_turns(items):
    first, call, result = items["tool_calls"].messages()
    assert [first.role, call.role, result.role] == ["user", "assistant", "user"]
    assert json.loads(call.content) == {"tool_calls": [{"name": "set_fan", "arguments": {"level": 1}}]}
    assert result.content == 'Result of set_fan: {"cool": false}\n\nGo on.'


@pytest.mark.parametrize("kind", ["citation", "evidence_card"])
def test_the_whole_source_comes_before_the_question(items, kind):
    [message] = items[kind].messages()
    assert SOURCE["text"] in message.content
    assert message.content.endswith("What held?")


def test_prompts_are_the_ones_that_the_shipped_adapters_were_trained_on(items):
    prompts = [[message.content for message in item.messages()] for item in items.values()]
    assert digests.of_value(prompts) == "b97714dbabfaf1a9b2f6e32ebe773916f630eb54c65a83d6ae521f015649c4f5"


@pytest.mark.parametrize("kind", ["citation", "evidence_card"])
@pytest.mark.parametrize(
    ("end", "spans"), [(12, (Span("S1", 10, 12),)), (99, ()), (3, ()), ("12", ()), (None, ())]
)
def test_an_exhibit_shows_a_cited_span_only_inside_its_source(items, kind, end, spans):
    answer = json.dumps(QUOTE | {"source_id": "S1", "end": end})
    exhibit = items[kind].exhibit(rehearse(items[kind], TASK, [f"<think>x</think>{answer}<|im_end|>"]))
    assert (exhibit.answer, exhibit.cited_spans) == (answer, spans)


@pytest.mark.parametrize("kind", LINES)
def test_unfinished_thinking_is_not_shown_as_an_answer(items, kind):
    assert items[kind].exhibit(rehearse(items[kind], TASK, ["<think>Hmm"])).answer is None
