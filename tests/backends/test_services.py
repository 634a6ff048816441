"""The makers' own clients against a loopback server, with faults injected."""

import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from pibench import extras
from pibench.backends import services
from pibench.backends.services.calls import Fault
from pibench.backends.services.dispatch import MAX_TRIES
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput, Incomplete
from pibench.records import Message, Sampling
from tests.support.arms import Asked
from tests.support.server import KEY, SERVICES, Fail, Say

every_service = pytest.mark.parametrize("backend", SERVICES)


def in_turn(*outcomes):
    script = iter(outcomes)
    return lambda seen: next(script)


@every_service
def test_the_conversation_the_limit_and_the_settings_arrive_and_tokens_are_totalled(server, backend):
    turns = [("system", "Be brief."), ("user", "一"), ("assistant", "two"), ("user", "three\u2028")]
    record = Asked(backend)(*(Message(*turn) for turn in turns), tokens=33, sampling=Sampling(0.2, 43))
    [seen] = server.seen
    assert (seen.turns, seen.limit) == (turns, 33)
    assert seen.settings == {"temperature": 0.2} | ({} if backend == "claude" else {"seed": 43})
    assert record.served.not_applied == (("seed",) if backend == "claude" else ())
    assert (record.prompt_tokens, record.output_tokens, record.served.model) == (11, 7, "m-2027")
    assert KEY in seen.headers


@every_service
def test_greedy_is_asked_for_and_not_left_to_the_server(server, backend):
    assert Asked(backend)("Hello").served.not_applied == ()
    assert server.seen[0].settings["temperature"] == 0


@pytest.mark.parametrize("backend", ["vllm", "ollama"])
def test_a_local_servers_own_penalties_are_switched_off(server, backend):
    Asked(backend)("Hello")
    sent = server.seen[0].body.get("options", server.seen[0].body)
    assert (sent["top_p"], sent.get("repetition_penalty") or sent["repeat_penalty"]) == (1, 1)


@every_service
def test_passing_faults_are_tried_again_and_never_become_answers(server, backend):
    faults = [Fail(429), Fail(500), Fail(503), Fail(0), Fail(200, b"<html>proxy</html>"), Fail(200, b"{}")]
    server.script = in_turn(*faults, Say("half", "abort"), Say("B"))
    record = Asked(backend)("Hello")
    assert (record.text, record.served.tries) == ("B", 8)


@every_service
def test_retry_after_is_waited_for(server, backend):
    times, script = [], in_turn(Fail(429, headers={"Retry-After": "0.3"}), Say("B"))
    server.script = lambda seen: (times.append(time.monotonic()), script(seen))[1]
    Asked(backend)("Hello")
    assert times[1] - times[0] >= 0.3


def test_retry_after_may_be_a_date_and_nonsense_is_ignored():
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    assert 90 < Fault(429, "", {"retry-after": date}).retry_after <= 100
    assert Fault(429, "", {"retry-after-ms": "250", "retry-after": "1"}).retry_after == 0.25
    assert [Fault(429, "", {"retry-after": text}).retry_after for text in ("nan", "-5", "soon")] == [None] * 3


def test_a_wait_of_hours_ends_the_run_at_once(server):
    server.script = lambda seen: Fail(429, "daily limit", {"Retry-After": "86400"})
    with pytest.raises(Incomplete, match="daily limit"):
        Asked("openai")("Hello")
    assert len(server.seen) == 1


@every_service
def test_a_slow_reply_times_out_and_is_tried_again(server, backend):
    over = threading.Event()
    server.script = lambda seen: Say("B") if len(server.seen) > 1 else (over.wait(20), Say("late"))[1]
    assert Asked(backend, tuning=Tuning(timeout=1))("Hello").text == "B"
    over.set()


@every_service
def test_a_request_that_keeps_failing_leaves_the_run_incomplete_and_the_others_answered(
    server, backend, monkeypatch
):
    monkeypatch.setattr("pibench.backends.services.dispatch.LONGEST_BACKOFF_SECONDS", 0.001)
    server.script = lambda seen: Fail(503, "overloaded") if seen.text == "2" else Say(seen.text)
    ask, texts = Asked(backend), []
    for number in range(5):
        ask.backend.submit(ask.request(str(number)))
    with pytest.raises(Incomplete, match=r"1 × HTTP 503.*overloaded"):
        texts.extend(record.text for record in ask.backend.records())
    assert sorted(texts) == ["0", "1", "3", "4"]
    assert len(server.seen) == 4 + MAX_TRIES


@every_service
def test_a_wrong_key_stops_the_run_and_is_not_shown(server, backend):
    server.script = lambda seen: Fail(401, f"Incorrect API key: {KEY}")
    ask = Asked(backend, tuning=Tuning(concurrency=2))
    with pytest.raises(BadInput, match=r"HTTP 401.*Incorrect API key: \[key\]") as raised:
        ask.all([ask.request(str(number)) for number in range(50)])
    assert KEY not in str(raised.value) and len(server.seen) <= 2


@pytest.mark.parametrize("backend", ["openai", "claude", "gemini"])
def test_refusals_and_empty_replies_are_told_apart(server, backend):
    server.script = in_turn(Say("I cannot help.", "refused"), Say(""), Say("", "length"))
    ask = Asked(backend)
    assert [ask(text).finish_reason for text in "abc"] == ["refused", "stop", "length"]


def test_a_prompt_that_a_filter_blocks_is_a_refusal(server):
    blocked = Fail(200, b'{"promptFeedback": {"blockReason": "SAFETY"}}')
    server.script = in_turn(blocked, Fail(400, b'{"error": {"code": "content_filter", "message": "no"}}'))
    assert [Asked(name)("Hello").finish_reason for name in ("gemini", "openai")] == ["refused"] * 2


@every_service
def test_a_refused_setting_is_left_out_and_recorded(server, backend):
    server.script = lambda seen: (
        Fail(400, "`temperature` is not supported") if "temperature" in seen.settings else Say("B")
    )
    ask = Asked(backend)
    assert [ask(text).served.not_applied for text in "ab"] == [("temperature",)] * 2
    assert len(server.seen) == 3


def test_an_error_that_repeats_the_request_does_not_switch_settings_off(server):
    server.script = lambda seen: Fail(400, f"bad input {seen.body}") if seen.text == "bad" else Say("B")
    ask = Asked("vllm")
    with pytest.raises(Incomplete):
        ask("bad")
    ask.backend.submit(ask.request("good"))
    assert next(ask.backend.records()).served.not_applied == ()


def test_a_server_that_wants_the_newer_name_of_the_limit_gets_it(server):
    refusal = Fail(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    server.script = lambda seen: refusal if "max_tokens" in seen.body else Say("B")
    assert Asked("openai")("Hello", tokens=9).text == "B"
    assert server.seen[-1].body["max_completion_tokens"] == 9


def test_a_budget_that_does_not_fit_is_not_blamed_on_the_prompt(server):
    server.script = lambda seen: Fail(400, "maximum context length is 100") if seen.limit > 50 else Say("B")
    with pytest.raises(Incomplete, match="no room for 99 new tokens"):
        Asked("vllm")("Hello", tokens=99)


@every_service
def test_concurrency_is_reached_and_never_passed(server, backend):
    together, running, most = threading.Barrier(3, timeout=20), [], []

    def script(seen):
        running.append(seen)
        most.append(len(running))
        together.wait()
        running.pop()
        return Say("B")

    server.script = script
    ask = Asked(backend, tuning=Tuning(concurrency=3))
    ask.all([ask.request(str(number)) for number in range(12)])
    assert max(most) == 3


def test_an_ollama_that_would_cut_prompts_or_drop_images_is_refused(server, tmp_path):
    server.capabilities = ["completion"]
    ask = Asked("ollama", images=tmp_path)
    with pytest.raises(BadInput, match="takes no images"):
        ask(ask.showing("red", "What is this?"))
    with pytest.raises(BadInput, match="ollama pull other"):
        Asked("ollama", "other")
    server.cuts_prompts, server.fingerprint = True, "fp_ollama"
    with pytest.raises(BadInput, match="cuts a long prompt"):
        Asked("ollama")
    with pytest.raises(BadInput, match="Use the ollama backend"):
        Asked("openai")("Hello")


def test_request_options_are_sent_and_cannot_replace_what_the_study_fixes(server):
    Asked("openai", request_options={"reasoning_effort": "low"})("Hello")
    assert server.seen[0].body["reasoning_effort"] == "low"
    with pytest.raises(ValueError, match="http_options"):
        Asked("gemini", request_options={"http_options": {"base_url": "http://127.0.0.1:9"}})


def test_vllm_never_gets_the_key_for_openai(server, monkeypatch):
    monkeypatch.delenv("VLLM_API_KEY")
    Asked("vllm")("Hello")
    assert KEY not in server.seen[0].headers


def test_a_missing_key_or_sdk_is_named_before_any_request(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(BadInput, match="Set ANTHROPIC_API_KEY"):
        services.connect("claude", "m")
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(BadInput, match=r'pip install "\.\[claude\]"'):
        services.connect("claude", "m")
