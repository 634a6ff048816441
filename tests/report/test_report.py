import json
import shutil
import zipfile

import attrs
import pytest

from pibench import digests, disk, folders, storage
from pibench.cli import main
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput, Incomplete, Mismatch
from pibench.stages.bind import bind
from pibench.stages.check import check
from pibench.stages.infer import infer
from pibench.stages.lock import lock
from pibench.stages.report import freeze, report, results_of
from pibench.stages.score import score
from pibench.study import Study, model_files
from tests.support.reports import replace_in, small_study, table_of
from tests.support.studies import ScriptedModel, edit_json


def rewrite_records(study, change):
    disk.write(study.records.path, storage.lines_bytes(change(study.records.read())))


def digest_of(study):
    return results_of(study, score(study)).digest


def test_results_hold_the_digest_and_the_whole_family(made):
    results = json.loads((made.path / "results.json").read_bytes())
    assert results["results_digest"] == made.results_digest
    complete, usable = results["tests"]
    assert (complete["comparison"], complete["endpoint"]) == ("135m-fine-tuning", "delivery-complete")
    assert complete["p_holm"] == pytest.approx(min(1, 2 * complete["p"]))
    assert (usable["p"], usable["p_holm"]) == (None, None)


def test_tables_agree_with_the_verdicts(made):
    verdicts = [json.loads(line) for line in (made.path / "verdicts.jsonl").read_bytes().splitlines()]
    located = {
        arm: [one["scores"]["located"] for one in verdicts if (one["arm"], one["task"]) == (arm, "citation")]
        for arm in ("135m-base", "135m-final")
    }
    [row] = (row for row in table_of(made.path, "program_primary") if row["endpoint"] == "citation-located")
    assert float(row["baseline"]) == pytest.approx(sum(located["135m-base"]) / 6, abs=1e-6)
    assert float(row["candidate"]) == pytest.approx(sum(located["135m-final"]) / 6, abs=1e-6)
    for row in table_of(made.path, "outcomes"):
        outcomes = [
            one["outcome"] for one in verdicts if (one["arm"], one["task"]) == (row["arm"], row["task"])
        ]
        assert {name: int(row[name]) for name in outcomes} == {
            name: outcomes.count(name) for name in outcomes
        }
        assert int(row["items"]) == len(outcomes)


def test_review_endpoints_stay_apart_and_unreviewed_is_no_number(made):
    assert "delivery-usable" not in {row["endpoint"] for row in table_of(made.path, "program_primary")}
    [row] = table_of(made.path, "review_primary")
    assert (row["endpoint"], row["verdict"], row["difference"]) == ("delivery-usable", "not reviewed", "")
    assert {row["mean"] for row in table_of(made.path, "review_means")} == {""}


def test_reporting_again_writes_beside_with_the_same_bytes(study, made):
    first, second = report(study), report(study)
    assert first.path != second.path and first.path.parent == second.path.parent == study.reports
    assert first.seal == second.seal == made.seal == digests.of_file(made.path / "manifest.json")
    assert first.archive.read_bytes() == second.archive.read_bytes() == made.archive.read_bytes()
    assert [event.kind for event in study.events.read()].count("compared") == 1
    assert {entry.date_time for entry in zipfile.ZipFile(first.archive).infolist()} == {(1980, 1, 1, 0, 0, 0)}


@pytest.mark.parametrize("taken", ["out/notes.txt", "out.zip"])
def test_nothing_is_written_over(study, tmp_path, taken):
    disk.write(tmp_path / taken, b"mine")
    with pytest.raises(BadInput, match="never written over"):
        report(study, tmp_path / "out")
    assert (tmp_path / taken).read_bytes() == b"mine"


def test_a_report_cannot_be_put_among_the_locked_data(study):
    with pytest.raises(BadInput, match="Name another folder"):
        report(study, study.root / "data/report")


def test_a_failure_midway_leaves_no_report(study, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(freeze.archives, "write", full_disk)
    with pytest.raises(BadInput, match="No space"):
        report(study)
    assert list(study.reports.iterdir()) == []


def test_a_run_in_progress_is_not_reported(study):
    with folders.exclusive(study.runs), pytest.raises(BadInput, match="Another pibench"):
        report(study)


@pytest.mark.parametrize(
    "name",
    [
        "configs/analysis_plan.json",
        "data/banks/citation.jsonl",
        "data/adapters/135m-final/adapter_config.json",
    ],
)
def test_a_changed_input_is_refused_by_name(study, name):
    with (study.root / name).open("ab") as file:
        file.write(b"\n")
    with pytest.raises(Mismatch, match=name.split("/")[-1]):
        report(study)
    assert list(study.reports.glob("*")) == []


def test_an_incomplete_run_is_refused_and_logs_no_comparison(study):
    rewrite_records(study, lambda records: records[1:])
    study.events.path.unlink()
    with pytest.raises(Incomplete, match="no answer to 1"):
        report(study)
    assert study.events.read() == []


def test_answers_of_a_replaced_adapter_are_refused(study):
    (study.root / "data/adapters/135m-final/adapter_model.safetensors").write_text("trained further")
    bind(study)
    with pytest.raises(Incomplete, match="135m-final: ran with another adapter"):
        report(study)


def test_the_results_digest_ignores_timing_order_sessions_and_numerics(study, made):
    slower = attrs.evolve(study.records.read()[0].timing, decode=1.0)
    rewrite_records(
        study,
        lambda records: [
            attrs.evolve(one, timing=slower, session="x", cached_tokens=3) for one in records[::-1]
        ],
    )
    edit_json(study.run_path, lambda run: run["sessions"][0].update(environment={"cpu": "another"}))
    study.log("bound")
    assert digest_of(study) == made.results_digest


def test_the_results_digest_covers_even_a_log_probability(study, made):
    def nudge(records):
        return [attrs.evolve(records[0], logprobs=(-0.26, *records[0].logprobs[1:])), *records[1:]]

    rewrite_records(study, nudge)
    assert digest_of(study) != made.results_digest


def test_the_copy_holds_only_used_records_and_no_base_weights(study, made):
    used = len(study.records.read())
    study.records.append(attrs.evolve(study.records.read()[0], request="0" * 64, text="from an old adapter"))
    assert report(study).seal == made.seal
    copy = Study(made.path / "study")
    assert len(copy.records.read()) == used
    assert len(copy.steps.read()) == len(study.steps.read()) > 0
    assert [path.name for path in made.path.rglob("*.safetensors")] == ["adapter_model.safetensors"]


def test_an_adapter_from_outside_the_study_travels_with_the_report(tmp_path):
    outside = tmp_path / "elsewhere"

    def move_out(protocol):
        shutil.move(tmp_path / "study" / protocol["arms"][1]["adapter"], outside)
        protocol["arms"][1]["adapter"] = str(outside)

    made = report(small_study(tmp_path / "study", change=move_out))
    shutil.rmtree(outside)
    copy = Study(made.path / "study")
    adapter = copy.bindings().arms["135m-final"].adapter
    folder = model_files.locate(copy.root, adapter, "adapter")
    assert folder == copy.root / "data/adapters" / copy.run().setups["135m-final"].adapter
    assert model_files.hash_folder(folder, "adapter") == adapter.files
    assert check(made.archive).status == "intact"


def test_fresh_and_reused_records_are_costed_apart(study):
    (study.root / "data/adapters/135m-final/adapter_model.safetensors").write_text("trained further")
    bind(study)
    model = ScriptedModel(study, seconds=2.0)
    infer(study, Tuning(), model)
    path = report(study).path
    fresh, reused = table_of(path, "cost_fresh_shared"), table_of(path, "cost_reused_shared")
    assert ({row["arm"] for row in fresh}, {row["arm"] for row in reused}) == ({"135m-final"}, {"135m-base"})
    assert sum(float(row["decode_seconds"]) for row in fresh) == len(model.asked)


def test_a_fine_tune_that_changes_nothing_is_flagged(tmp_path, made):
    study = small_study(tmp_path, script=lambda arm, item, ideal: ideal)
    replace_in(study.run_path, '"135m-final": true', '"135m-final": false')
    idle = report(study)
    logits, outputs = idle.warnings
    assert "135m-final did not change the logits" in logits
    assert "Every output of 135m-final equals that of its base, 135m-base" in outputs
    assert outputs in (idle.path / "index.html").read_text(encoding="utf-8")
    assert made.warnings == []


def test_an_amendment_is_shown_and_its_analyses_are_exploratory(study):
    edit_json(study.plan_path, lambda plan: plan["endpoints"][0].update(weighting="cluster"))
    lock(study, amend="Clusters differ in size")
    amended = report(study)
    assert "Clusters differ in size" in amended.warnings[0]
    marked = {
        row["endpoint"]
        for row in table_of(amended.path, "program_primary")
        if "exploratory" in row["comparison"]
    }
    assert marked == {"json-correct"}
    assert "1 amendment" in amended.methods


def test_a_clock_cut_is_shown_with_its_step_and_partial_content(tmp_path):
    study = small_study(tmp_path, script=lambda arm, item, ideal: ideal, seconds=1500)
    path = report(study).path
    assert {(row["cut_by_budget"], row["partial_only"]) for row in table_of(path, "process")} == {
        ("seconds 6", "6")
    }
    stops = {(row["clock_cut_at_step"], row["partial_content"]) for row in table_of(path, "process_stops")}
    assert stops == {("5", "inputs, evidence")}


def test_the_command_prints_both_digests_and_ends_with_the_path(study, made, tmp_path, capsys):
    main(["report", "--study", str(study.root), "--out", str(tmp_path / "论文 1")])
    output = capsys.readouterr().out
    assert output.splitlines()[-1] == str(tmp_path / "论文 1")
    [methods] = (line for line in output.splitlines() if line.startswith("Methods: "))
    assert made.seal in methods and made.results_digest in methods
    main(["report", "--study", str(study.root), "--json"])
    assert json.loads(capsys.readouterr().out)["seal"] == made.seal
