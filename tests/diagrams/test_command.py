"""`pibench diagrams`, through OpenAI's client and a loopback server."""

import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from pibench.errors import BadInput
from pibench.stages.diagrams import Order
from tests.support.server import Fail, Say

ONE = ("--folders", "state00", "--trials", 0)
TRIALS = [f"trial{number}" for number in range(5)]


def test_the_defaults_ask_five_trials_in_japanese_and_write_the_scripts_csv(desk):
    shutil.rmtree("data")
    assert "gpt-x, plantuml: 120 of 120 correct" in desk.run("--remarks", "=first run")
    rows = desk.rows()
    assert list(rows[0]) == [
        "model",
        "category",
        "image",
        "tool",
        "question_id",
        "tags",
        *TRIALS,
        "lang",
        "image_lang",
        "remarks",
    ]
    assert list(rows[0].values()) == [
        "gpt-x",
        "activity",
        "activity00",
        "plantuml",
        "q1",
        "order",
        *"11111",
        "ja",
        "ja",
        "'=first run",
    ]
    assert Counter(tuple(seen.settings.values()) for seen in desk.server.seen) == dict.fromkeys(
        [(0, 0), (0.2, 42), (0.2, 43), (0.2, 44), (0.2, 45)], 24
    )
    assert {(seen.limit, len(seen.images), "選択肢" in seen.text) for seen in desk.server.seen} == {
        (1024, 1, True)
    }


def test_trial_0_keeps_the_files_order_and_the_others_shuffle_alike_for_every_model(desk):
    def options(model):
        desk.server.seen = []
        desk.run("--folders", "activity00", "--only", "count", "--lang", "en", model=model)
        return {
            seen.settings["seed"]: "".join(line[3] for line in seen.text.splitlines() if line[1:3] == ". ")
            for seen in desk.server.seen
        }

    first = options("gpt-x")
    assert first[0] == "3465" and len(set(first.values())) > 2
    assert {"".join(sorted(shown)) for shown in first.values()} == {"3456"}
    assert options("gemini-y") == first


def test_adding_a_trial_a_tool_or_a_language_keeps_what_is_there_and_asks_only_the_rest(desk):
    desk.run(*ONE, "--remarks", "first")
    assert [row["trial1"] for row in desk.rows()] == [""] * 3
    desk.run("--folders", "state00", "--trials", 1)
    desk.run(*ONE, "--tool", "none", "text")
    desk.run(*ONE, "--lang", "ko", "--image_lang", "en")
    assert len(desk.server.seen) == 15
    assert "0 fresh" in desk.run(*ONE) and len(desk.server.seen) == 15
    rows = {
        (row["tool"], row["lang"], row["image_lang"]): row
        for row in desk.rows()
        if row["question_id"] == "q1"
    }
    assert {key: (row["trial0"], row["trial1"], row["remarks"]) for key, row in rows.items()} == {
        ("plantuml", "ja", "ja"): ("1", "1", "first"),
        ("plantuml", "ko", "en"): ("1", "", ""),
        ("none", "ja", "ja"): ("0", "", ""),
        ("text", "ja", "ja"): ("0", "", ""),
    }
    assert sum("最初の状態は「待機」" in seen.text and not seen.images for seen in desk.server.seen) == 3


def test_a_killed_run_ends_with_the_same_csv(desk):
    flags = ["--folders", "class*", "--tool", "plantuml", "none"]
    desk.run(*flags, "--output_dir", "whole")
    halfway, answer = threading.Event(), desk.answer
    desk.server.seen = []
    desk.server.script = lambda seen: (
        answer(seen) if len(desk.server.seen) <= 30 else (halfway.set(), Fail(429))[1]
    )
    command = [
        sys.executable,
        "-m",
        "pibench",
        "diagrams",
        "--model_path",
        "gpt-x",
        "--concurrency",
        "2",
        *flags,
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        assert halfway.wait(120)
        process.kill()
    desk.server.script, desk.server.seen = answer, []
    desk.run(*flags)
    assert 30 <= len(desk.server.seen) < 40
    assert Path("gpt-x.csv").read_bytes() == Path("whole/gpt-x.csv").read_bytes()


def test_a_failed_request_is_an_empty_cell_and_no_report_until_it_is_answered(desk):
    desk.server.script = lambda seen: Fail(400, "broken") if "最初に入る" in seen.text else desk.answer(seen)
    desk.run(*ONE, status=1)
    assert [row["trial0"] for row in desk.rows()] == ["", "1", "1"]
    assert not Path("pibench-diagrams/reports").exists()
    desk.server.script = desk.answer
    assert "gpt-x is unfinished and is left out" in desk.run(*ONE, model="gpt-other")
    assert "1 fresh, 2 reused" in desk.run(*ONE)


def test_a_missing_variant_is_counted_and_shown_and_never_replaced(desk):
    Path("data/state00/plantuml_ko.png").unlink()
    desk.edit("state01", lambda entries: entries[0].pop("ko"))
    report = desk.report("--folders", "state*", "--trials", 0, "--lang", "ko")
    assert [(row["image"], row["question_id"]) for row in desk.rows()] == [
        ("state01", "q2"),
        ("state01", "q3"),
    ]
    missing = desk.rows(report / "tables/diagrams_missing.csv")
    assert [row["missing"] for row in missing] == ["plantuml_ko image", "question q1 in ko"]
    assert "state00: no whiteboard_ja image" in desk.run(*ONE, "--tool", "whiteboard", status=2)


def test_an_edited_question_drops_its_old_trials_and_a_deprecated_one_is_skipped(desk):
    desk.run("--folders", "state00", "--trials", 0, 1)
    desk.edit("state00", lambda entries: entries[0]["ja"].update(answer="A"))
    desk.edit("state01", lambda entries: entries[0].update(deprecated=True))
    desk.run("--folders", "state*", "--trials", 0)
    cells = [(row["image"][-1], row["question_id"], row["trial0"], row["trial1"]) for row in desk.rows()]
    assert cells == [
        ("0", "q1", "0", ""),
        ("0", "q2", "1", "1"),
        ("0", "q3", "1", "1"),
        ("1", "q2", "1", ""),
        ("1", "q3", "1", ""),
    ]


def test_other_settings_do_not_mix_into_one_csv(desk):
    desk.run(*ONE)
    assert "--one_shot was False, and is True" in desk.run(*ONE, "--one_shot", status=2)
    desk.run(*ONE, "--one_shot", "--max_tokens", 9, "--output-dir", "other")
    assert ('{"answer": "A"}' in desk.server.seen[-1].text, desk.server.seen[-1].limit) == (True, 9)


def test_the_shipped_sample_does_not_mix_with_a_users_data(desk):
    Path("data").rename("later")
    desk.run(*ONE)
    assert "has answers here on the shipped sample" in desk.run(*ONE, "--data-dir", "later", status=2)


def test_the_scripts_own_csv_loses_nothing(desk):
    old = (
        "model,image,tool,question_id,trial0,trial3,lang,image_lang,note\n"
        "gpt-x,state00,plantuml,q1,0,1,ja,ja,mine\n"
        "gpt-x,other07,paperpen,q9,1,0,ja,ja,\n"
    )
    Path("gpt-x.csv").write_text(old)
    desk.run(*ONE)
    cells = [(row["image"], row["trial0"], row["trial3"], row["note"]) for row in desk.rows()[:2]]
    assert cells == [("other07", "1", "0", ""), ("state00", "1", "1", "mine")]
    assert Path("gpt-x.before.csv").read_text() == old


def test_all_faulty_files_are_named_before_any_request(desk):
    desk.edit("class00", lambda entries: entries[1]["en"].update(answer="E"))
    desk.edit("class01", lambda entries: entries[1].update(id="q1"))
    Path("data/state00/plantuml_ja.png").write_bytes(b"not a picture")
    printed = desk.run(status=2)
    for fault in (
        "question 2: en.answer: expected a letter from A to D, found 'E'",
        "2 questions have the id 'q1'",
        "plantuml_ja.png: it is no PNG",
    ):
        assert fault in printed
    assert "no diagram matches clas00" in desk.run("--folders", "clas00", status=2)
    assert desk.server.seen == []


def test_options_that_carry_their_letters_lose_them_and_prose_is_read(desk):
    def relabel(entries):
        entries[:] = entries[:1]
        entries[0]["ja"].update(choice=["A. 洗濯中", "B. 待機", "C. 一時停止"], answer="ｂ")

    desk.edit("state00", relabel)
    desk.server.script = lambda seen: Say("正解は B です。" if "\nB. 待機\n" in seen.text else "わかりません")
    assert "1 of 1 correct" in desk.run(*ONE)


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        ("claude-haiku-4-5", "claude"),
        ("gpt-5", "openai"),
        ("ft:gpt-4o:lab::x", "openai"),
        ("gemini-3-flash", "gemini"),
        ("mlx-community/Qwen3-VL-4B-4bit", "mlx"),
        ("gpt-oss:20b", "ollama"),
        ("hf.co/lab/model:Q4_K_M", "ollama"),
        ("openai/gpt-oss-20b", "huggingface"),
    ],
)
def test_the_backend_is_told_from_the_name(name, backend):
    assert Order(model_path=name).chosen_backend() == backend


def test_an_unknown_name_asks_for_the_backend():
    with pytest.raises(BadInput, match="Give --backend"):
        Order(model_path="llava").chosen_backend()
