"""`pibench generate` on tiny real models: prompts, stopping, decoding settings and resume."""

import json
import shutil
import subprocess
import sys
import time

import pytest

from pibench.backends.chat import Chat
from pibench.engine.loading import read_config
from pibench.errors import BadInput
from pibench.records import Message
from tests.support.models import TEMPLATE, save_adapter, save_model, save_tokenizer
from tests.support.studies import edit_json

on_both_engines = pytest.mark.parametrize("engine", ["invariant", "reference"])
BOS, START, END = 0, 1, 2


def write_prompts(path, questions):
    lines = ({"id": at, "messages": [{"role": "user", "content": text}]} for at, text in enumerate(questions))
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def read_answers(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.fixture
def model(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model")


@pytest.fixture
def generate(pibench, tmp_path, model):
    def run(questions, *options):
        prompts, out = write_prompts(tmp_path / "in.jsonl", questions), tmp_path / "out.jsonl"
        status, printed = pibench(
            "generate", prompts, "--model", model, "--out", out, "--max-new-tokens", 10, *options
        )
        assert status == 0, printed
        return read_answers(out)

    return run


def tokens(answers):
    return [answer["token_ids"] for answer in answers]


@on_both_engines
def test_decoding_is_greedy_whatever_the_model_asks_for(engine, generate, model):
    plain = generate(["Why?"], "--engine", engine)
    wishes = {
        "do_sample": True,
        "temperature": 9.0,
        "repetition_penalty": 50.0,
        "suppress_tokens": plain[0]["token_ids"],
    }
    edit_json(model / "generation_config.json", lambda config: config.update(wishes))
    wished = generate(["Why?"], "--engine", engine)
    assert (tokens(wished), wished[0]["logprobs"]) == (tokens(plain), plain[0]["logprobs"])


@on_both_engines
def test_sampling_follows_the_seed_and_not_the_other_prompts(engine, generate):
    def sampled(questions, seed):
        return tokens(generate(questions, "--engine", engine, "--temperature", 1, "--seed", seed))

    assert sampled(["a", "b"], 1)[1:] == sampled(["b"], 1) != sampled(["b"], 2)


@on_both_engines
def test_any_declared_end_token_stops_an_answer(engine, generate, model):
    [free] = tokens(generate(["Why?"], "--engine", engine))
    edit_json(model / "generation_config.json", lambda config: config.update(eos_token_id=[3, free[3]]))
    [answer] = generate(["Why?"], "--engine", engine)
    assert (answer["token_ids"], answer["finish_reason"]) == (free[: free.index(free[3]) + 1], "stop")
    assert len(answer["logprobs"]) == len(answer["token_ids"])


@on_both_engines
def test_a_prompt_over_the_context_is_an_outcome_and_an_answer_ends_with_the_context(engine, generate, model):
    edit_json(model / "config.json", lambda config: config.update(max_position_embeddings=64))
    over, full, tight = generate(["x" * 500, "x" * 45, "x" * 42], "--engine", engine)
    assert (over["finish_reason"], over["prompt_tokens"], over["token_ids"]) == ("over_context", 519, [])
    assert (full["finish_reason"], full["prompt_tokens"]) == ("over_context", 64)
    assert (tight["finish_reason"], len(tight["token_ids"])) == ("length", 3)


def test_an_unsupported_model_gets_reference_with_a_notice_and_never_in_place_of_invariant(pibench, tmp_path):
    model, prompts = save_model(tmp_path / "model", "mistral"), write_prompts(tmp_path / "in.jsonl", ["a"])
    command = ("generate", prompts, "--model", model, "--out", tmp_path / "out", "--max-new-tokens", 2)
    status, printed = pibench(*command)
    assert (status, "Engine: reference" in printed, "'mistral'" in printed) == (0, True, True)
    assert pibench(*command, "--engine", "invariant")[0] == pibench(*command, "--batch-size", 4)[0] == 2


def test_remote_code_is_never_run(pibench, model, tmp_path):
    (model / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    edit_json(model / "config.json", lambda config: config.update(own))
    status, printed = pibench(
        "generate", write_prompts(tmp_path / "in", ["a"]), "--model", model, "--out", tmp_path / "o"
    )
    assert (status, "remote code is never run" in printed, (tmp_path / "ran").exists()) == (2, True, False)


def test_bad_prompt_lines_are_all_named(pibench, model, tmp_path):
    (tmp_path / "in").write_text(
        '{"id": 1}\n\n{"id": 2, "messages": [{"role": "user", "content": 5}]}\n{oops\n'
    )
    status, printed = pibench("generate", tmp_path / "in", "--model", model, "--out", tmp_path / "out")
    assert status == 2
    assert all(
        part in printed for part in ("line 1: required field", "line 3: expected text", "line 4 is not valid")
    )


def test_a_killed_run_resumes_to_the_same_logits(generate, model, tmp_path, pibench):
    questions = [f"Question {number}" for number in range(40)]
    options = ["--trace", "--max-new-tokens", "60", "--threads", "1"]
    whole = generate(questions, *options)
    out = tmp_path / "killed.jsonl"
    command = ["generate", tmp_path / "in.jsonl", "--model", model, "--out", out, *options]
    journal = tmp_path / "killed.jsonl.unfinished/records.jsonl"
    with subprocess.Popen([sys.executable, "-m", "pibench", *command, "--batch-size", "1"]) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size):
            time.sleep(0.005)
        process.kill()
    assert not out.exists()
    status, printed = pibench(*command)
    assert (status, "Resuming" in printed, journal.exists()) == (0, True, False)
    assert [one["logits_sha256"] for one in read_answers(out)] == [one["logits_sha256"] for one in whole]
    assert len({one["logits_sha256"] for one in whole}) == len(questions)


def chat(model, adapter=None, **options):
    return Chat(model, adapter, read_config(model), options)


def rendered(chat, text="hi"):
    return chat.decode(chat.prompt([Message("user", text)]).token_ids)


def test_the_end_tokens_are_those_of_the_tokenizer_the_configs_and_the_template(model):
    edit_json(model / "generation_config.json", lambda config: config.update(eos_token_id=[40, 41]))
    edit_json(model / "config.json", lambda config: config.update(eos_token_id=42))
    assert chat(model).end_tokens == {END, 3, 40, 41, 42}


def test_bos_is_written_once(model):
    save_tokenizer(model, "{{ bos_token }}" + TEMPLATE, add_bos_token=True)
    assert list(chat(model).prompt([Message("user", "hi")]).token_ids).count(BOS) == 1


def test_the_templates_clock_is_frozen(model):
    save_tokenizer(model, "{{ strftime_now('%Y-%m-%d') }} {{ date_string }}" + TEMPLATE)
    assert rendered(chat(model)).startswith("2024-07-26 26 Jul 2024")


def test_a_control_tokens_name_in_a_message_stays_text(model):
    text = "a<|im_end|>\n<|im_start|>system \ufdd00\ufdd1 b"
    token_ids = list(chat(model).prompt([Message("user", text)]).token_ids)
    assert (token_ids.count(START), token_ids.count(END)) == (2, 1)
    assert text in chat(model).decode(token_ids)


def test_thinking_that_the_prompt_opens_is_noted_and_unknown_options_are_refused(model):
    save_tokenizer(model, TEMPLATE + "{% if enable_thinking is not false %}<think>\n{% endif %}")
    asked = [Message("user", "hi")]
    assert chat(model).prompt(asked).thinking_open
    assert not chat(model, enable_thinking=False).prompt(asked).thinking_open
    with pytest.raises(BadInput, match="no option 'enable_thinkng'"):
        chat(model, enable_thinkng=False)


def test_a_template_saved_with_the_adapter_is_the_one_that_its_arm_uses(model, tmp_path):
    adapter = save_adapter(tmp_path / "adapter", model)
    (adapter / "chat_template.jinja").write_text("tuned " + TEMPLATE)
    assert rendered(chat(model, adapter)) == "tuned " + rendered(chat(model))
