"""`pibench rag`, through the real clients and a loopback judge."""

import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from pibench import digests
from tests.support.server import KEY, Fail, Say
from tests.support.studies import ROOT, edit_json

ROW = {
    "question": "What is bronze?",
    "ground_truth": "Bronze has tin. Bronze is old.",
    "answer": "Bronze has tin. Bronze floats.",
    "contexts": ["Gold is soft.", "Bronze has tin.", "Iron rusts."],
}
CHINESE = {
    "question": "青铜是什么",
    "ground_truth": "青铜含锡。",
    "answer": "青铜含锡。青铜会飞。青铜很轻",
    "contexts": ["青铜含锡。"],
}


def means(run):
    return {one["metric"]: one for one in json.loads((run / "metadata.json").read_text())["metrics"]}


def test_three_contexts_take_seven_calls_and_a_rerun_none(desk):
    run = desk.judge([ROW])
    [row] = desk.rows(run / "scores.csv")
    assert [
        row[name] for name in ("sample_id", "faithfulness", "context_precision", "context_recall", "run_id")
    ] == ["sample-1", "0.5", "0.5", "0.5", run.name]
    assert len(desk.server.seen) == 7
    assert desk.rows(desk.judge() / "scores.csv")[0]["answer_relevancy"] == row["answer_relevancy"]
    assert (len(desk.server.seen), desk.server.embedded) == (7, 1)


def test_no_call_shows_the_judge_what_its_metric_hides(desk):
    desk.judge([ROW])
    shown = [json.loads(seen.text) for seen in desk.server.seen]
    assert {"answer": ROW["answer"]} in shown and {
        "question": ROW["question"],
        "text": ROW["answer"],
    } in shown
    assert sorted(one["context"] for one in shown if "context" in one) == sorted(ROW["contexts"])
    assert not any("floats" in str(one) and "is old" in str(one) for one in shown)


def test_statements_without_an_ascii_full_stop_count(desk):
    assert means(desk.judge([CHINESE]))["faithfulness"]["mean"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("ids", [[1], [1, 1], [1, 2, 3]])
def test_every_statement_needs_exactly_one_verdict(desk, ids):
    def script(seen, stubborn=False):
        if '"evidence": "Gold' in seen.turns[3][1] and (stubborn or len(seen.turns) == 4):
            return Say(
                json.dumps({"verdicts": [{"id": one, "reason": "r", "supported": True} for one in ids]})
            )
        return desk.model(seen)

    desk.server.script = script
    assert means(desk.judge([ROW], metrics=["faithfulness"]))["faithfulness"]["mean"] == 0.5
    desk.server.script = lambda seen: script(seen, True)
    run = desk.judge([ROW, CHINESE], metrics=["faithfulness"], judge_model="n")
    found = means(run)["faithfulness"]
    assert [found[name] for name in ("scored", "failed", "total", "bounds")] == [
        1,
        1,
        2,
        pytest.approx([1 / 6, 2 / 3]),
    ]
    cause = "is too short" if len(ids) < 2 else "expected one verdict for each id"
    assert cause in desk.rows(run / "scores.csv")[0]["error"]


def test_invalid_rows_are_listed_and_lower_the_bounds(desk):
    run = desk.judge([ROW, ROW | {"answer": " "}, ROW | {"contexts": []}, ROW | {"ground_truth": None}])
    assert [row["error"] for row in desk.rows(run / "invalid.csv")] == [
        "empty answer",
        "empty contexts",
        "empty ground_truth",
    ]
    assert "| faithfulness | 0.500 | 1 | 3 | 4 | \\[0.125, 0.875\\] |" in (run / "summary.md").read_text()


@pytest.mark.parametrize(
    "cell",
    [
        '["Gold is soft.", "Bronze has tin."]',
        "['Gold is soft.', 'Bronze has tin.']",
        "Gold is soft.\r\n\r\nBronze has tin.",
    ],
)
def test_contexts_are_read_as_json_as_python_or_as_paragraphs(desk, cell):
    desk.save([ROW | {"contexts": cell}], "rows.csv")
    assert (
        desk.rows(desk.judge(dataset="rows.csv") / "scores.csv")[0]["contexts"]
        == "['Gold is soft.', 'Bronze has tin.']"
    )


def test_models_come_from_dot_env_where_the_scenario_names_none(desk):
    assert "RAGAS_JUDGE_MODEL" in desk.run("--scenario", desk.scenario([ROW], judge_model=None), status=2)
    Path(".env").write_text("RAGAS_JUDGE_MODEL=gemini:g\nRAGAS_EMBEDDING_MODEL=ollama:n\n")
    [row] = desk.rows(desk.judge(judge_model=None, embedding_model=None) / "scores.csv")
    assert (row["judge_model"], row["embedding_model"], row["faithfulness"]) == (
        "gemini:g",
        "ollama:n",
        "0.5",
    )
    del os.environ["OPENAI_BASE_URL"]
    assert "Nothing says who serves 'deepseek-v4'" in desk.run(
        "rag", desk.scenario(judge_model="deepseek-v4"), status=2
    )


APP = """
def run(question, index_path, token, **extras):
    assert index_path.is_absolute() and extras == {"source_chunk_ids": '["a"]'}
    if "fail" in question:
        raise RuntimeError("index is down")
    return {"answer": "Bronze has tin.", "contexts": ["Bronze has tin."], "raw_response": {"ok": True}}
"""


def test_a_python_adapter_gets_the_templates_arguments_and_its_answers_survive_an_outage(desk):
    Path("my_rag_app.py").write_text(APP)
    adapter = {
        "type": "python",
        "callable": "my_rag_app:run",
        "static_kwargs": {"index_path": "index", "token": KEY},
    }
    rows = [
        {"question": question, "ground_truth": "Tin.", "source_chunk_ids": '["a"]'}
        for question in ("What?", "fail?")
    ]
    desk.server.script = lambda seen: Fail(400, "down")
    desk.run("rag", desk.scenario(rows, mode="online", app_adapter=adapter), status=1)
    desk.server.script = desk.model
    assert (
        means(desk.judge(dataset=str(next(Path("runs").glob("*-unjudged.jsonl")))))["faithfulness"]["scored"]
        == 1
    )
    run = desk.judge(mode="online", app_adapter=adapter)
    assert desk.rows(run / "scores.csv")[0]["raw_response"] == "{'ok': True}"
    assert desk.rows(run / "invalid.csv")[0]["error"] == "adapter exception: RuntimeError: index is down"
    assert not any(KEY.encode() in path.read_bytes() for path in Path("runs").rglob("*") if path.is_file())


def test_an_http_adapter_merges_its_body_and_maps_the_response(desk):
    bodies = []

    class App(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"text": "Bronze has tin.", "docs": ["Bronze has tin."]}')

    with HTTPServer(("127.0.0.1", 0), App) as app:
        threading.Thread(target=app.handle_request).start()
        adapter = {
            "type": "http",
            "endpoint": f"http://127.0.0.1:{app.server_port}/ask?key=hush",
            "request_template": {"k": 1, "mode": "a"},
            "static_kwargs": {"k": 2},
            "response_mapping": {"answer": "text", "contexts": "docs"},
        }
        run = desk.judge(
            [{"question": "What?", "ground_truth": "Tin.", "mode": "b"}], mode="online", app_adapter=adapter
        )
    assert bodies == [{"k": 2, "mode": "b", "question": "What?"}]
    assert (
        means(run)["faithfulness"]["mean"] == 1 and "hush" not in (run / "scenario.snapshot.yaml").read_text()
    )


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("scores.csv", ",0.5,", ",0.9,"), ("evidence/judge.jsonl", 'supported\\": false', 'supported\\": true')],
)
def test_check_recomputes_the_scores_even_under_a_rewritten_manifest(desk, name, old, new):
    run = desk.judge([ROW])
    assert "Intact" in desk.run("check", run)
    (run / name).write_text((run / name).read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    assert name in desk.run("check", run, status=1)
    edit_json(
        run / "manifest.json", lambda manifest: manifest["files"].update({name: digests.of_file(run / name)})
    )
    assert "scores.csv" in desk.run("check", run, status=1)


def test_two_runs_compare_by_document_and_a_failed_row_is_not_dropped_in_silence(desk):
    rows = [ROW | {"doc_id": f"d{n // 2}", "question": f"Q{n}?"} for n in range(16)]
    before = desk.judge(rows)
    after = desk.judge([row | {"answer": "Bronze has tin."} for row in rows])
    flags = ("--baseline", before, "--metric", "faithfulness")
    found = json.loads(desk.run("compare", before, after, *flags, "--candidate", after, "--json"))
    assert [found[name] for name in ("n_items", "n_clusters", "difference", "wins")] == [16, 8, 0.5, 16]
    holed = desk.judge([rows[0] | {"answer": ""}, *rows[1:]])
    assert "empty answer" in desk.run("compare", before, holed, *flags, "--candidate", holed, status=2)


def test_the_page_shows_statements_beside_their_evidence_as_text(desk, page):
    run = desk.judge(
        [
            ROW | {"answer": "Bronze has tin. <img src=x onerror=alert(1)>"},
            ROW | {"answer": "Iron rusts.", "contexts": ["Iron rusts. Bronze has tin. Bronze is old."]},
        ]
    )
    page.goto((run / "index.html").resolve().as_uri())
    first = page.locator(".row").first
    assert first.locator(".finding").nth(1).inner_text().split("\n")[:2] == [
        "not supported",
        "<img src=x onerror=alert(1)>",
    ]
    assert "Gold is soft." in first.locator(".evidence").inner_text() and page.locator("img").count() == 0
    page.check("#flawed")
    assert page.inner_text("#count") == "1 of 2"


def test_the_smoke_scenario_gets_a_verdict_for_everything_from_small_local_models(desk):
    shutil.copytree(ROOT / "examples/rag", "example", ignore=shutil.ignore_patterns("out"))
    desk.run("rag", "example/offline.yaml")
    [run] = Path("example/out/offline").glob("2*")
    assert {(one["scored"], one["failed"]) for one in means(run).values()} == {(2, 1)}
    right, wrong = (float(row["semantic_similarity"]) for row in desk.rows(run / "scores.csv"))
    assert right > wrong and desk.server.seen == []
    assert "Intact" in desk.run("check", run)


def test_a_list_of_contexts_that_was_cut_short_is_not_taken_for_one_context(desk):
    scenario = desk.scenario([ROW | {"contexts": '["Gold is soft.", "Bronze ha'}])
    assert "line 1, contexts" in desk.run("rag", scenario, status=2)
