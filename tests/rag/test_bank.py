"""`pibench bank`, and the chain from a PDF to judged answers."""

import json
import shutil
from pathlib import Path

from pibench.banks import read_bank
from tests.support.server import Fail, Say

BUILT_IN = {
    "type": "python",
    "callable": "apps.pdf_question_bank.adapter:run",
    "static_kwargs": {"source_chunks_path": "builds/latest/source_chunks.jsonl"},
}
ONLINE = {"mode": "online", "dataset": "bank.csv", "app_adapter": BUILT_IN}
TEMPLATE_COLUMNS = (
    "sample_id question ground_truth scenario language doc_id doc_name section_path page_start "
    "page_end source_chunk_ids question_type difficulty review_status review_notes"
)


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def stable_files():
    return {path: path.read_bytes() for path in [Path("bank.csv"), *Path("builds/latest").iterdir()]}


def test_a_build_writes_the_templates_files_and_a_rebuild_asks_nothing(desk):
    desk.build()
    [folder], rows = Path("builds").glob("2*"), desk.rows()
    names = {
        "documents.jsonl",
        "semantic_blocks.jsonl",
        "source_chunks.jsonl",
        "dataset_draft.csv",
        "parse_failures.csv",
        "metadata.json",
    }
    assert names < {path.name for path in folder.iterdir()}
    assert {path.name for path in Path("builds/latest").iterdir()} == {
        "source_chunks.jsonl",
        "dataset_draft.csv",
        "metadata.json",
    }
    assert list(rows[0])[:15] == TEMPLATE_COLUMNS.split() and "answer" not in rows[0]
    assert [rows[0][name] for name in ("sample_id", "review_status", "labelled_by", "section_path")] == [
        "sample-q1",
        "draft",
        "model: m",
        "1. Introduction",
    ]
    assert rows[-1]["language"] == "zh" and all("References" not in row["section_path"] for row in rows)
    chunks = {chunk["chunk_id"]: chunk for chunk in lines(folder / "source_chunks.jsonl")}
    assert all(row["quote"] in chunks[json.loads(row["source_chunk_ids"])[0]]["text"] for row in rows)
    stats = json.loads((folder / "metadata.json").read_text())["stats"]
    assert stats["draft_samples"] == len(rows) == len(desk.server.seen) - stats["set_aside"]
    desk.build()
    assert (desk.rows(), len(desk.server.seen)) == (rows, len(rows) + stats["set_aside"])


def test_duplicates_invented_quotes_and_refusals_are_set_aside_with_their_reasons(desk):
    def script(seen):
        draft = json.loads(desk.model(seen).text)
        if "milled" in seen.text:
            return Say(json.dumps(draft | {"quote": "The discs were fired in a volcano."}))
        if "immersion" in seen.text:
            return Say("no", "refused")
        return Say(
            json.dumps(
                draft
                | {
                    "question": "Why  so?"
                    if "rose" in seen.text
                    else "why so"
                    if "wastes" in seen.text
                    else draft["question"]
                }
            )
        )

    desk.server.script = script
    desk.build()
    reasons = [row["reason"] for row in desk.rows(next(Path("builds").glob("2*/set_aside.csv")))]
    assert reasons == ["its quote is not in its chunks", "the service refused", "it repeats sample-q2"]


def test_a_failed_build_leaves_the_bank_and_latest_alone(desk):
    desk.build()
    before = stable_files()
    Path("pdfs/broken.PDF").write_bytes(b"%PDF-1.4 nonsense")
    assert "broken.PDF: it is no readable PDF" in desk.build(status=2)
    desk.server.script = lambda seen: Fail(400, "down")
    desk.build(status=1, parser={"failure_mode": "skip"}, generation={"model": "n"})
    assert stable_files() == before
    Path(".env").write_text("PARSER_FAILURE_MODE=skip\n")
    assert "Parse failures: 1" in desk.build()


def test_rebuilds_keep_edits_additions_rejections_and_deletions(desk):
    desk.build()
    rows = desk.rows()
    rows[0]["question"], rows[1]["review_status"], rows[2]["my_note"] = (
        "My own wording?",
        "rejected",
        "=check",
    )
    deleted = rows.pop(3)
    mine = [*rows[:3], {"sample_id": "mine", "question": "Added?", "ground_truth": "Yes."}]
    desk.save([*rows, mine[-1]])

    def script(seen):
        draft = json.loads(desk.model(seen).text)
        return Say(json.dumps(draft | {"question": f"Now: {draft['question']}"}))

    for _ in range(2):
        assert "Your rows kept: 4" in desk.build()
        assert sorted(row["question"] for row in desk.rows()) == sorted(
            row["question"] for row in [*rows, mine[-1]]
        )
    assert deleted["question"] not in Path("bank.csv").read_text(encoding="utf-8")
    desk.server.script = script
    desk.build(generation={"model": "n"})
    after = {row["sample_id"]: row for row in desk.rows()}
    assert len(after) == len(desk.rows()) == 4 + len(rows) + 1
    assert all(
        after[row["sample_id"]][name].lstrip("'") == cell for row in mine for name, cell in row.items()
    )


def test_the_built_in_adapter_passes_only_the_cited_chunks_and_skips_rejected_rows(desk):
    desk.build()
    rows = desk.rows()
    rows[0]["review_status"] = "Rejected"
    desk.save(rows)
    run = desk.judge(**ONLINE)
    chunks, scored = (
        {one["chunk_id"]: one["text"] for one in lines("builds/latest/source_chunks.jsonl")},
        desk.rows(run / "scores.csv"),
    )
    assert [row["sample_id"] for row in scored] == [row["sample_id"] for row in rows[1:]]
    cited = json.loads(rows[1]["source_chunk_ids"])
    assert scored[0]["contexts"] == repr([chunks[name] for name in cited])
    assert scored[0]["raw_response"] == repr({"resolved_chunk_ids": cited, "response": rows[1]["quote"]})
    assert {row["faithfulness"] for row in scored} == {"1.0"}


def test_chunks_of_another_build_are_noticed_before_any_call_although_their_ids_match(desk):
    desk.build()
    path, desk.server.seen = Path("builds/latest/source_chunks.jsonl"), []
    path.write_text(path.read_text(encoding="utf-8").replace("250 MPa", "350 MPa"), encoding="utf-8")
    assert "sample-q1: it was drafted from another build of sample.pdf" in desk.run(
        "rag", desk.scenario(**ONLINE), status=2
    )
    assert desk.server.seen == []


def test_a_bank_becomes_items_that_pass_their_own_scorers_and_cluster_by_doi(desk):
    desk.build()
    desk.run("bank", "items", "bank.csv", "--chunks", "builds/latest/source_chunks.jsonl", "--out", "items")
    citations, cards = (read_bank(Path(f"items/{kind}.jsonl")) for kind in ("citation", "evidence_card"))
    assert len(citations) == len(desk.rows())
    assert cards[0].reference.quantities == ("6 h", "250 MPa", "13 mm")
    assert {key for item in citations + cards for key in item.cluster_keys()} == {
        "10.5555/pibench.sample.2027"
    }
    assert all(item.judge(item.reference_outputs()[0]).located for item in citations + cards)


def test_parse_alone_keeps_files_of_one_name_apart_and_copies_out(desk):
    Path("more").mkdir()
    shutil.copy("pdfs/sample.pdf", "more/copy.pdf")
    Path("more/sample.pdf").write_bytes(Path("pdfs/sample.pdf").read_bytes() + b"\n")
    assert "copy.pdf is a copy of" in desk.run("bank", "parse", "pdfs", "more", "--out", "parsed")
    assert len({one["doc_id"] for one in lines("parsed/documents.jsonl")}) == 2


def test_a_config_names_unknown_keys_and_refuses_repeated_keys_and_bombs(desk):
    assert "generation.max_question is not a setting" in desk.build(
        generation={"model": "m", "max_question": 1}
    )
    bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
        f"a{n}: &a{n} [{f'*a{n - 1}, ' * 8}]\n" for n in range(1, 12)
    )
    for text, cause in (
        ("job_name: a\njob_name: b", "appears twice"),
        (bomb, "100,000 values"),
        ("parser: {provider: LOCAL}", "expected one of local, aliyun_docmind, found 'LOCAL'"),
        ("input: {path: 3}", "expected text"),
    ):
        Path("bad.yaml").write_text(text)
        assert cause in desk.run("bank", "build", "bad.yaml", status=2)
