from pathlib import Path

from pibench.stages.check import check
from pibench.stages.report import report
from pibench.stages.review import DIMENSIONS, closing
from pibench.stages.review.export import export
from pibench.stages.review.intake import import_scores
from pibench.stages.review.rounds import require_round
from pibench.tables import write_table
from tests.support.reports import replace_in, rewrite_manifest, table_of


def score_all(study, reviewer, points):
    names = [dimension.name for dimension in DIMENSIONS]
    rows = [[entry, *[points] * len(names)] for entry in require_round(study).manifest.ids]
    write_table(study.root / "scores.csv", ["id", *names], rows)
    import_scores(study, study.root / "scores.csv", reviewer, "model", "a script in a test")


def test_a_report_during_review_warns_and_holds_no_key(study, made):
    key = Path(export(study).key).read_bytes()
    score_all(study, "first", 2)
    early = report(study)
    assert "Keep it from the reviewers" in early.warnings[0]
    assert all(path.read_bytes() != key for path in early.path.rglob("*") if path.is_file())
    assert early.results_digest == made.results_digest
    assert check(early.path).status == "intact"


def test_an_unblinded_review_is_reported_and_its_scores_are_sealed(study, made):
    export(study)
    score_all(study, "first", 2)
    score_all(study, "=second", 2)
    closing.lock(study)
    closing.unblind(study)
    final = report(study)
    assert final.results_digest != made.results_digest
    assert "scored by 2 models" in final.methods and "blind only if" in final.warnings[0]
    [usable], complete = table_of(final.path, "review_primary"), table_of(final.path, "program_primary")[-1]
    assert (usable["baseline"], usable["candidate"]) == (complete["baseline"], complete["candidate"])
    assert {row["name"] for row in table_of(final.path, "reviewers")} == {"first", "'=second"}
    assert {row["equal_pairs"] for row in table_of(final.path, "review_agreement")} == {"1.0"}
    assert check(final.archive).status == "intact"

    [submission] = final.path.rglob("0001.json")
    replace_in(submission, " 2,", " 0,")
    rewrite_manifest(final.path)
    found = "\n".join(check(final.path).changes)
    assert "0001.json" in found and "cannot be recomputed" in found
