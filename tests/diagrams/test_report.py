"""The report on diagrams, whole and redacted."""

import json
import shutil
from pathlib import Path

import pytest
import pyzipper

from tests.support.server import Fail, Say

BOTH = ("--tool", "plantuml", "none", "--trials", 0, 1)


def test_it_compares_tools_and_models_and_shows_bias_and_pictures(desk, page):
    desk.run(*BOTH)
    desk.server.script = lambda seen: Say("図が読めません" if "いくつ" in seen.text else "答えはAです。")
    report = desk.report("--trials", 0, model="claude-y")
    tables = {
        path.stem.removeprefix("diagrams_"): desk.rows(path) for path in report.glob("tables/diagrams_*.csv")
    }

    [tools], [models] = tables["between_tools"], tables["between_models"]
    assert [tools[name] for name in ("comparison", "pairs", "diagrams", "candidate", "verdict")] == [
        "plantuml against none",
        "48",
        "8",
        "1.0",
        "better",
    ]
    assert [models[name] for name in ("comparison", "pairs", "verdict")] == [
        "claude-y against gpt-x",
        "24",
        "worse",
    ]
    assert [row["kind"] for row in tables["by_kind"] if row["arm"] == "claude-y"] == [
        "activity",
        "class",
        "sequence",
        "state",
    ]
    assert [row["size"] for row in tables["by_size"] if row["arm"] == "claude-y"] == [
        "1 to 5 nodes",
        "6 to 10 nodes",
        "11 to 20 nodes",
    ]
    assert [row["share_chosen"] for row in tables["positions"] if row["arm"] == "claude-y"] == [
        "1.0",
        "0.0",
        "0.0",
        "0.0",
    ]
    assert [(row["unparsed"], row["causes"]) for row in tables["unparsed"]] == [
        ("0", ""),
        ("6", "malformed 6"),
    ]
    assert {"by_tag", "by_language", "by_tool"} <= tables.keys()
    assert desk.pibench("check", report)[0] == desk.pibench("verify", "--study", "pibench-diagrams")[0] == 0

    page.goto((report / "index.html").resolve().as_uri())
    page.fill("#search", "state00/q1/plantuml/ja-ja/trial0")
    page.get_by_text("1–1 of 1", exact=True).wait_for()
    assert page.locator(".item img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 100
    assert page.locator(".item .panel").count() == 2


@pytest.fixture
def locked(desk):
    """The data as an encrypted archive, and a model that repeats the question."""
    with pyzipper.AESZipFile(
        "set.zip", "w", compression=pyzipper.ZIP_DEFLATED, encryption=pyzipper.WZ_AES
    ) as archive:
        archive.setpassword("秘密".encode())
        for path in Path("data").rglob("*.*"):
            archive.write(path, Path("set", path))
        archive.writestr("__MACOSX/set/data/state00/qa.json", b"junk")
    shutil.rmtree("data")
    desk.server.script = lambda seen: Say(
        f"{seen.text.splitlines()[0]}\nAnswer: {json.loads(desk.answer(seen).text)['answer']}"
    )
    return ("--data-dir", "set.zip", "--lang", "en", *BOTH)


def all_bytes(report):
    return b"".join(path.read_bytes() for path in report.rglob("*") if path.is_file())


def test_a_protected_set_gets_a_redacted_report_with_the_same_statistics(desk, locked):
    assert "--password is wrong" in desk.run(*locked, "--password", "guess", status=2)
    assert "give --password" in desk.run(*locked, status=2)
    redacted = desk.report(*locked, "--password", "秘密")
    whole = desk.report(*locked, "--password", "秘密", "--no-redact")
    for secret in (b"Which state is entered first", b"Washing", b"\x89PNG", b"iVBORw0KGgo"):
        assert secret in all_bytes(whole) and secret not in all_bytes(redacted)
    for path in whole.glob("tables/diagrams_*.csv"):
        assert path.read_bytes() == (redacted / "tables" / path.name).read_bytes()
    assert b"Washing" not in all_bytes(
        Path(desk.pibench("report", "--study", "pibench-diagrams")[1].splitlines()[-1].strip())
    )

    status, printed = desk.pibench("check", f"{redacted}.zip")
    assert status == 0 and "Not rescored: the report is redacted" in printed
    status, printed = desk.pibench("check", redacted, "--data", "pibench-diagrams")
    assert status == 0 and "96 answers were rescored" in printed
    assert "redacted" in desk.pibench("replicate", redacted)[1]

    records = Path("pibench-diagrams/runs/records.jsonl")
    records.write_text(records.read_text().replace("Answer: B", "Answer: C", 1))
    status, printed = desk.pibench("check", redacted, "--data", "pibench-diagrams")
    assert status == 1 and printed.count("the output in the data is another") == 1


def test_an_unfinished_run_on_a_protected_set_keeps_later_reports_redacted(desk, locked):
    answer, desk.server.script = desk.server.script, lambda seen: Fail(401)
    desk.run(*locked, "--password", "秘密", status=2)
    desk.server.script = answer
    assert b"\x89PNG" not in all_bytes(desk.report("--tool", "none", "--trials", 0, model="gpt-other"))


def test_blind_guesses_do_not_dilute_the_verdict_on_pictures(desk):
    alone = desk.report(*BOTH)
    assert "accuracy with plantuml 1.000 on 48 items" in (alone / "report.md").read_text(encoding="utf-8")
    results = json.loads((desk.report(*BOTH, model="claude-y") / "results.json").read_bytes())
    compared = {one["endpoint"]: one["result"]["n_items"] for one in results["contrasts"]}
    assert compared == {"accuracy with plantuml": 48, "accuracy with none": 48}
