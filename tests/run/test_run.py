import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pibench as api
from tests.support.runs import ROWS, only_the_base_errs, snapshot, sums
from tests.support.studies import edit_json


def exploratory(results, part="contrasts"):
    return {one["comparison"]: one["exploratory"] for one in results[part]}


def test_a_table_becomes_a_checkable_study_that_names_no_path_of_this_machine(desk, tmp_path):
    printed = desk.run("--cluster", "Topic", adapters=[tmp_path / "tuned"])
    for words in ("24 items in 12 clusters", "base   0.083", "tuned  1.000", "wins 22, losses 0, ties 2"):
        assert words in printed
    assert "Verdict: tuned is better than base." in printed
    assert f"\n{desk.report().resolve()}\n" in printed
    files = [path for path in desk.report().rglob("*") if path.is_file()]
    assert not [path for path in files if tmp_path.name.encode() in path.read_bytes()]
    moved = desk.out.rename("elsewhere")
    shutil.rmtree("tuned")
    assert desk.pibench("infer", "--study", moved) == (
        0,
        "base: 0 fresh, 24 reused\ntuned: 0 fresh, 24 reused\n",
    )
    assert api.check(str(next(moved.glob("reports/*.zip")))).status == "intact"


def test_an_unchanged_rerun_writes_nothing_and_imports_nothing_heavy(desk):
    desk.run()
    before = snapshot(desk.out)
    arguments = [part for part in desk.arguments() if part not in ("--engine", "invariant")]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pibench", *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "all 48 answers are reused" in done.stderr
    assert done.stdout.splitlines()[-1] == str(desk.report().resolve())
    assert "cattrs" in imported
    assert imported.isdisjoint({"torch", "transformers", "scipy", "matplotlib"})
    assert snapshot(desk.out) == before
    damaged = desk.report()
    (damaged / "index.html").write_text("")
    assert "0 answers generated, 24 reused" in desk.run()
    assert desk.report() != damaged


def test_a_stopped_run_resumes(desk):
    def stops(arm, item, ideal):
        if (arm, item.id) == ("tuned", "5"):
            raise KeyboardInterrupt
        return only_the_base_errs(arm, item, ideal)

    desk.script = stops
    desk.run(status=130)
    done, desk.script = desk.asked(), only_the_base_errs
    assert "tuned: 20 answers generated, 4 reused" in desk.run()
    assert len({*done, *desk.asked()}) == len(done) + 20 == 2 * ROWS


def test_other_weights_under_the_same_name_are_regenerated_and_exploratory(desk):
    desk.run()
    desk.asked()
    desk.save_adapter("tuned", "trained again")
    printed = desk.run()
    assert "the arm tuned has another adapter" in printed
    assert "Exploratory: tuned looks better" in printed
    assert {arm for arm, _ in desk.asked()} == {"tuned"}
    assert [test["established"] for test in desk.results()["tests"]] == [None]
    assert len(list(desk.out.glob("data/adapters/*"))) == 1
    desk.save_model("weights", "WEIGHTS")
    assert "the arm base has another model" in desk.run()
    assert len(desk.asked()) == 2 * ROWS


def test_an_added_arm_is_exploratory_and_leaves_the_first_test_as_it_was(desk):
    desk.run()
    tests, _ = desk.results()["tests"], desk.asked()
    desk.save_adapter("late")
    printed = desk.run("--amend", "A referee asked.", adapters=["late", "tuned"])
    assert "Verdict: tuned is better" in printed and "Exploratory: late looks better" in printed
    assert {arm for arm, _ in desk.asked()} == {"late"}
    assert exploratory(desk.results()) == {"tuned": False, "late": True}
    assert desk.results()["tests"] == tests
    page = (desk.report() / "index.html").read_text()
    assert "late (exploratory)" in page and "A referee asked." in page
    assert api.check(desk.report()).status == "intact"
    desk.run("--score", "exact", adapters=["late", "tuned"])
    assert desk.asked() == []
    assert exploratory(desk.results()) == {"tuned": True, "late": True}


def test_holm_runs_over_a_folder_of_checkpoints_and_a_whole_fine_tune(desk):
    for step in (1000, 200):
        desk.save_adapter(f"training/checkpoint-{step}")
    desk.save_model("merged", "other weights")
    desk.run("--checkpoint", "whole=merged", adapters=["training"])
    tests = desk.results()["tests"]
    assert [test["comparison"] for test in tests] == ["checkpoint-200", "checkpoint-1000", "whole"]
    assert [test["p_holm"] for test in tests] == pytest.approx([3 * 2 / 2**22] * 3, rel=1e-4)
    desk.run(adapters=["training"])
    assert set(exploratory(desk.results(), "tests").values()) == {True}


def test_a_trial_is_marked_confirms_nothing_and_is_disclosed_by_the_full_study(desk):
    printed = desk.run("--limit", 10)
    assert "Trial: tuned looks better" in printed
    assert "This is a trial on the first 10 of 24 items" in (desk.report() / "index.html").read_text()
    assert desk.results()["tests"] == [] and desk.results()["title"].startswith("Trial")
    assert desk.pibench("diff", "--study", desk.out)[0] == 0
    printed = desk.run()
    assert "tuned: 14 answers generated, 10 reused" in printed and "Verdict: tuned is better" in printed
    assert "results of a trial were seen" in (desk.report() / "methods.txt").read_text()
    assert "has full results" in desk.run("--limit", 10, status=2)


def test_a_folder_that_run_did_not_make_is_left_alone(desk):
    (desk.out / "configs").mkdir(parents=True)
    (desk.out / "configs/protocol.json").write_text("mine")
    before = snapshot(desk.out)
    assert "did not make it" in desk.run(status=2)
    assert snapshot(desk.out) == before


def test_edits_in_a_study_are_never_overwritten(desk):
    desk.run()
    edit_json(desk.out / "configs/analysis_plan.json", lambda plan: plan.update(seed=1))
    Path("questions.csv").write_text(sums(30))
    before = snapshot(desk.out)
    assert "configs/analysis_plan.json" in desk.run(status=2)
    assert snapshot(desk.out) == before


@pytest.mark.parametrize(
    ("options", "adapters", "said"),
    [
        ([], [], "Give --adapter"),
        ([], ["./nowhere"], "no folder ./nowhere"),
        ([], ["x=tuned", "x=tuned"], "Two arms are named 'x'"),
        (["--score", "fuzzy"], ["tuned"], "expected exact, contains"),
        (["--tolerance", "1"], ["tuned"], "no effect on contains"),
        (["--score", "numeric", "--tolerance", "-1"], ["tuned"], "--tolerance: expected"),
        (["--score", "citation"], ["tuned"], "no column named source"),
        (["--cluster", "paper"], ["tuned"], "no column named paper"),
        (["--template-option", "thinking"], ["tuned"], "NAME=JSON"),
    ],
)
def test_bad_input_is_explained_and_leaves_no_folder(desk, options, adapters, said):
    assert said in desk.run(*options, adapters=adapters, status=2)
    assert not desk.out.exists()
