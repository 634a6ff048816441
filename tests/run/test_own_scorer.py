from pathlib import Path

import pytest

import pibench as api
from pibench.errors import Incomplete

SCORER = """
import os
from pathlib import Path

Path("ran").touch()


def grade(output, answer, row):
    return output == answer and "OTHER_DAY" not in os.environ, f"in {row['topic']}"
"""


def ran():
    found = Path("ran").exists()
    Path("ran").unlink(missing_ok=True)
    return found


def test_a_studys_code_runs_only_when_the_reviewer_asks(desk, monkeypatch):
    Path("mine.py").write_text(SCORER)
    assert "wins 22" in desk.run("--score", "mine:grade")
    assert ran()
    report = desk.report()
    assert (report / "study/data/scorer/mine.py").read_text() == SCORER
    status, printed = desk.pibench("check", report)
    assert status == 0 and "Not run: the study's own scorer" in printed
    assert api.diff(report).wins[0].candidate.reason == "in t1"
    for command in ("verify", "score", "report"):
        desk.pibench(command, "--study", desk.out)
    assert not ran()
    status, printed = desk.pibench("check", report, "--run-scorer")
    assert status == 0 and "Not run" not in printed and ran()
    monkeypatch.setenv("OTHER_DAY", "1")
    assert api.check(report, run_scorer=True).status == "changed"


def test_an_edited_function_judges_again_without_generating(desk):
    Path("mine.py").write_text(SCORER)
    desk.run("--score", "mine.py:grade")
    desk.asked()
    Path("mine.py").write_text("def grade(output, answer):\n    return 0.25")
    printed = desk.run("--score", "mine.py:grade")
    assert "data/scorer/mine.py changed" in printed and "tuned  0.250" in printed and "Exploratory" in printed
    assert desk.asked() == []
    (desk.out / "runs/rulings.jsonl").unlink()
    with pytest.raises(Incomplete, match="--run-scorer"):
        api.diff(desk.out)
    assert desk.pibench("score", "--study", desk.out, "--run-scorer")[0] == 0
    assert api.diff(desk.out).ties == 24


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def grade(output, answer):\n    return 1 / 0", "ZeroDivisionError: division by zero (line 2)"),
        ("def grade(output, answer): return 7", "returned 7"),
        ("def grade(output, answer): return float('nan')", "returned nan"),
        ("def grade(output, answer): pass", "returned None"),
        ("def grade(output): return 1", "TypeError"),
        ("def other(): pass", "no function named 'grade'"),
        ("def grade(", "not valid Python"),
        ("raise SystemExit", "Cannot load"),
        ("import helper", "imports helper from beside it"),
    ],
)
def test_a_faulty_function_is_refused_before_any_model_runs(desk, source, said):
    Path("mine.py").write_text(source)
    Path("helper.py").touch()
    assert said in desk.run("--score", "mine:grade", status=2)
    assert not desk.out.exists()
