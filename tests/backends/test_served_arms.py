"""A served model as an arm of an ordinary study."""

import json

import pytest

from tests.support.server import KEY, SERVICES, Fail, Say
from tests.support.studies import write_json


@pytest.fixture
def study(tmp_path, monkeypatch):
    def make(*arms):
        monkeypatch.chdir(tmp_path)
        items = [
            {"kind": "exact", "id": f"q{n}", "prompt": f"Say {n}", "reference": str(n)} for n in range(8)
        ]
        (tmp_path / "data").mkdir()
        (tmp_path / "data/bank.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
        tasks = {"say": {"bank": "data/bank.jsonl", "max_new_tokens": 4}}
        write_json(tmp_path / "protocol.json", {"title": "Served", "arms": arms, "tasks": tasks})
        pair = {"name": "pair", "baseline": "a", "candidate": "b"}
        endpoint = {"name": "right", "task": "say", "score": "correct"}
        write_json(
            tmp_path / "analysis_plan.json", {"seed": 1, "endpoints": [endpoint], "comparisons": [pair]}
        )
        return tmp_path

    return make


def served(name, backend, model="m"):
    return {"name": name, "backend": backend, "model": model}


@pytest.mark.parametrize("backend", SERVICES)
def test_it_goes_to_a_report_that_checks_says_unverified_and_holds_no_key(server, study, pibench, backend):
    root = study(served("a", "openai", "n"), served("b", backend))
    server.script = lambda seen: Say("no", "refused") if seen.body.get("model") == "n" else Say(seen.text[-1])
    for step in ("bind", "lock", "infer"):
        assert pibench(step)[0] == 0
    status, printed = pibench("report", "--out", "report")
    assert (
        status == 0
        and "b (unverified) against a (unverified). Better on right (1.000 against 0.000" in printed
    )
    assert pibench("check", "report.zip")[0] == 0
    assert json.loads((root / "report/verdicts.jsonl").read_text().splitlines()[0])["outcome"] == "refused"
    files = b"".join(path.read_bytes() for path in root.rglob("*") if path.is_file())
    assert not any(secret.encode() in files for secret in (KEY, "/home/someone", f":{server.server_port}"))
    asked = len(server.seen)
    assert pibench("replicate", "report") == (
        2,
        "pibench: All of this report's outputs were imported or served, so none can be regenerated.\n",
    )
    assert len(server.seen) == asked


def test_an_outage_leaves_the_run_incomplete_and_the_next_run_asks_only_what_is_missing(
    server, study, pibench
):
    study(served("a", "vllm", "n"), served("b", "vllm"))
    server.script = lambda seen: Fail(400, "broken") if seen.text == "Say 3" else Say("1")
    assert [pibench(step)[0] for step in ("bind", "lock", "infer", "report")] == [0, 0, 1, 1]
    server.script, server.seen = lambda seen: Say("1"), []
    assert "a: 1 fresh, 7 reused" in pibench("infer", "--arm", "a")[1]
    assert [seen.text for seen in server.seen] == ["Say 3"]
    assert [pibench(step)[0] for step in ("infer", "report")] == [0, 0]


@pytest.mark.parametrize("backend", ["vllm", "ollama"])
def test_other_weights_behind_the_same_name_are_refused_until_bound_and_then_regenerated(
    server, study, pibench, backend
):
    study(served("a", backend, "n"), served("b", backend))
    assert [pibench(*step)[0] for step in (["bind"], ["lock"], ["infer", "--arm", "a"])] == [0, 0, 0]
    server.weights = "weights-2"
    status, printed = pibench("infer")
    assert status == 1 and "weights-2" in printed
    pibench("bind")
    assert "a: 8 fresh, 0 reused" in pibench("infer")[1]


def test_a_local_arm_beside_a_served_one_is_replicated_alone(server, study, pibench, tiny_model):
    study({"name": "a", "model": str(tiny_model)}, served("b", "claude"))
    assert [
        pibench(*step)[0] for step in (["bind"], ["lock"], ["verify"], ["infer"], ["report", "--out", "r"])
    ] == [0] * 5
    status, printed = pibench("replicate", "r")
    assert status == 0 and "Identical: 8 of 16" in printed and "Not verified: the outputs of b" in printed
    assert pibench("export", "r", "--out", "exported", "--organization", "lab")[0] == 0


def test_an_adapter_on_a_served_arm_is_refused(study, pibench):
    study(served("a", "vllm") | {"adapter": "somewhere"}, served("b", "vllm"))
    status, printed = pibench("bind")
    assert status == 2 and "['adapter'] would have no effect" in printed
