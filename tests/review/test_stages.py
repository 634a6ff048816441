import io
import shutil
import subprocess
import zipfile

import attrs
import pytest

from pibench import disk, storage
from pibench.errors import BadInput, Incomplete, Mismatch
from pibench.stages.lock import lock as lock_study
from pibench.stages.review import report_files, review_results
from pibench.stages.review.closing import lock, unblind
from pibench.stages.review.export import export
from pibench.stages.review.intake import import_scores
from pibench.stages.review.rounds import require_round
from pibench.stages.review.rubric import NAMES
from pibench.stages.score import score
from pibench.study import Study
from pibench.tables import write_table
from tests.support.reviews import GOOD, fair, packet_rows, submit
from tests.support.studies import edit_json


def results(study):
    return review_results(study, score(study))


def usable(found, task):
    return {item.arm: item.usable for item in found.items if item.task == task}


def files(study):
    return {path: path.read_bytes() for path in study.root.rglob("*") if path.is_file()}


def test_before_unblinding_only_the_missing_deliveries_have_a_verdict(study):
    steps = {"not_started": id, "exported": export, "imported": submit, "locked": lock}
    for state, step in steps.items():
        step(study)
        found = results(study)
        assert found.state == state
        assert {(item.delivered, item.usable, item.total) for item in found.items} == {
            (True, None, None),
            (False, False, None),
        }
        assert not any("key" in path.name for path in report_files(study))


def test_scores_reach_every_arm_that_wrote_the_delivery(study):
    done = export(study)
    assert (done.attempts, done.undelivered, done.deliveries) == (14, 4, 4)
    submit(study)
    lock(study)
    found = unblind(study)
    assert usable(found, "generation") == {
        arm.name: arm.name.endswith("final") for arm in study.protocol.arms
    }
    assert {(item.delivered, item.total) for item in found.items} == {(True, 9), (True, 4), (False, None)}
    assert all(one.reviewed == one.delivered for one in found.coverage)
    assert "These scores are wholly model-labelled, by script-a." in found.notes
    kinds = [event.kind for event in study.events.read()[-4:]]
    assert kinds == ["review_exported", "review_imported", "review_locked", "unblinded"]


def test_the_packet_gives_away_no_arm(study):
    assert export(study).masked["135m-base"] == 1
    current = require_round(study)
    book = zipfile.ZipFile(io.BytesIO((current.packet / "review.xlsx").read_bytes()))
    assert {part.date_time for part in book.infolist()} == {(1980, 1, 1, 0, 0, 0)}
    everything = b"".join([(current.packet / "review.html").read_bytes(), *map(book.read, book.namelist())])
    secrets = ["smollm", "135m", "360m", "im_start", str(study.root), current.key().salt]
    assert [
        one for one in [*secrets, *current.manifest.deliveries] if one.encode() in everything.lower()
    ] == []
    deliveries = {row["delivery"] for row in packet_rows(study).values()}
    assert {GOOD, "=I am [masked], a strong base.[masked] Call me [masked]."} < deliveries


def test_the_same_study_never_gets_the_same_ids(study):
    export(study)
    first = packet_rows(study)
    shutil.rmtree(study.reviews)
    export(study)
    assert first.keys().isdisjoint(packet_rows(study))
    assert "also records round 1" in results(study).notes[-1]


def test_git_does_not_pick_up_the_key(study):
    export(study)
    subprocess.run(["git", "init", "-q"], cwd=study.root, check=True)
    listed = subprocess.check_output(
        ["git", "ls-files", "-o", "--exclude-standard"], cwd=study.root, text=True
    )
    assert "round.json" in listed
    assert "secret" not in listed


def test_exporting_again_restores_the_packet_and_changes_nothing(study):
    export(study, also_masked=["careful"])
    submit(study)
    before = files(study)
    shutil.rmtree(require_round(study).packet)
    assert export(study).repeated
    with pytest.raises(Mismatch, match="masking"):
        export(study, also_masked=["answer"])
    assert files(study) == before


def test_scores_are_never_attached_to_regenerated_outputs(study):
    export(study)
    submit(study)
    lock(study)
    unblind(study)
    study.records.path.write_bytes(study.records.path.read_bytes().replace(b"A careful", b"A careless"))
    found = results(study)
    assert (usable(found, "generation")["135m-final"], found.stale) == (None, 1)
    assert usable(found, "workflow")["135m-final"] is True
    assert "outputs changed" in found.notes[0]
    with pytest.raises(Mismatch, match="--new-round"):
        export(study)
    export(study, new_round="new adapter")
    found = results(study)
    assert (found.state, found.scored) == ("exported", 0)
    assert "new adapter" in found.notes[-2]
    assert "exported, locked, unblinded" in found.notes[-1]
    assert (study.reviews / "round-1/imports/0001.json").exists()


def test_an_import_lists_all_its_faults_and_stores_nothing(study, tmp_path):
    export(study)
    one, two, three, _ = packet_rows(study)
    rows = [
        [one, 3, *"222", "x"],
        [two, *"2222", ""],
        ["nope", *"11111"],
        [three, *"11111"],
        [three, *"22222"],
    ]
    write_table(tmp_path / "bad.csv", ["id", *NAMES], rows)
    before = files(study)
    with pytest.raises(BadInput) as refusal:
        import_scores(study, tmp_path / "bad.csv")
    places = ", ".join(problem.split(":")[0] for problem in refusal.value.problems)
    assert places == (
        "reviewer, reviewer_kind, line 2, entailment, line 2, boundaries, line 3, boundaries, "
        "line 4, id, line 6, id"
    )
    assert files(study) == before


def test_a_later_import_replaces_scores_and_keeps_the_earlier_file(study):
    export(study)
    submit(study)
    assert submit(study).stored is None
    done = submit(study, "SCRIPT-A", lambda text: [0] * 5 if text == GOOD else None)
    assert (done.changed, done.reviewer.scored, done.agreement) == (1, 4, ())
    assert len(require_round(study).import_paths()) == 2
    with pytest.raises(BadInput, match="was imported as a model"):
        import_scores(study, study.root.parent / "scores.csv", "script-a", "person")


def test_the_steps_refuse_to_run_out_of_order(study):
    export(study)
    with pytest.raises(Incomplete, match="no scores"):
        lock(study)
    submit(study, judge=lambda text: None if text == GOOD else fair(text))
    with pytest.raises(BadInput, match="not locked"):
        unblind(study)
    with pytest.raises(Incomplete, match="3 of 4"):
        lock(study)
    assert lock(study, partial=True) == lock(study)
    with pytest.raises(BadInput, match="cannot change"):
        submit(study)
    assert usable(unblind(study), "generation")["135m-final"] is None
    edit_json(study.plan_path, lambda plan: plan["review"].update(min_total=4))
    with pytest.raises(Mismatch, match="differs from its lock"):
        unblind(Study(study.root))


def test_any_edit_after_the_lock_is_detected(study):
    export(study)
    submit(study)
    lock(study)
    unblind(study)
    scores, current = score(study), require_round(study)
    assert len(report_files(study)) == 4
    for path in report_files(study):
        content = path.read_bytes()
        path.write_bytes(content + b"\n")
        with pytest.raises(Mismatch, match="Restore"):
            review_results(study, scores)
        path.write_bytes(content)
    current.seal_path.unlink()
    for step in (submit, lock, unblind):
        with pytest.raises(Mismatch, match="is missing"):
            step(study)


@pytest.mark.parametrize(
    ("rule", "total", "verdict"),
    [
        ({"combine": "mean"}, 8, True),
        ({"combine": "median"}, 9, True),
        ({"combine": "minimum", "min_total": 5}, 5, False),
        ({"combine": "minimum", "min_total": 5, "allow_zero": True}, 5, True),
    ],
)
def test_reviewers_are_combined_as_the_plan_says(study, rule, total, verdict):
    edit_json(study.plan_path, lambda plan: plan["review"].update(rule))
    study = Study(study.root)
    lock_study(study)
    export(study)
    for name, points in {"a": [2, 2, 2, 2, 2], "b": [2, 2, 2, 1, 0], "c": [1, 1, 2, 1, 2]}.items():
        submit(study, name, lambda _, points=points: points)
    lock(study)
    found = unblind(study)
    assert {(one.total, one.usable, one.reviewers) for one in found.items if one.delivered} == {
        (total, verdict, 3)
    }
    assert [figure.on for figure in found.agreement] == [*NAMES, "total", "usable"]


def test_text_that_was_cut_off_is_no_delivery(study):
    assert set(usable(results(study), "generation").values()) == {None}
    records = study.records.read()
    cut = (attrs.evolve(one, finish_reason="length") if one.text == GOOD else one for one in records)
    disk.write(study.records.path, storage.lines_bytes(cut))
    for arm, verdict in usable(results(study), "generation").items():
        assert verdict is (False if arm.endswith("final") else None)
