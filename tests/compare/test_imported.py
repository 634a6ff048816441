"""A study with an arm whose outputs were made elsewhere, and its export."""

import json
import shutil
import sys
from importlib import resources
from importlib.util import find_spec

import jsonschema
import pytest

from pibench import digests
from pibench.banks import read_banks
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput, Mismatch
from pibench.stages.bind import bind
from pibench.stages.check import check
from pibench.stages.export import export
from pibench.stages.infer import infer
from pibench.stages.lock import lock
from pibench.stages.replicate import original, regenerate
from pibench.stages.report import report
from pibench.stages.score import score
from pibench.study import Study
from pibench.tables import write_table
from tests.support.reports import ARMS, replace_in, rewrite_manifest, small_study, table_of
from tests.support.studies import ScriptedModel, edit_json

TABLE = "data/outputs/hosted.csv"
HOSTED = {"name": "hosted", "model": "some/api-model", "outputs": TABLE, "tasks": ["generation"]}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The imported arm is right but for its first output, which is empty, and its second, which was cut."""
    study = small_study(tmp_path_factory.mktemp("imported"))
    rows = [[item.id, *item.reference_outputs(), "stop"] for item in read_banks(study)["generation"]]
    rows[0][1], rows[1][2] = "", "length"
    write_table(study.root / TABLE, ["item", "output", "finish_reason"], rows)
    edit_json(study.protocol_path, lambda protocol: protocol["arms"].append(HOSTED))
    comparison = {"name": "hosted-gain", "baseline": ARMS[0], "candidate": "hosted"}
    edit_json(study.plan_path, lambda plan: plan.update(comparisons=[comparison], confirmatory=[]))
    study = Study(study.root)
    assert bind(study) == []
    lock(study)
    return study, report(study)


@pytest.fixture
def study(finished, tmp_path):
    return Study(
        shutil.copytree(finished[0].root, tmp_path / "study", ignore=shutil.ignore_patterns("reports"))
    )


def test_imported_outputs_are_scored_and_need_no_model(study):
    ours = [one.verdict.outcome for one in score(study).attempts if one.attempt.arm == "hosted"]
    assert ours == ["empty", "cut_off", *["answered"] * 4]
    model = ScriptedModel(study)
    assert set(infer(study, Tuning(), model)) == set(ARMS) and model.loads == 0


def test_a_report_calls_them_unverified_and_invents_no_cost(finished):
    tree = finished[1].path
    for name in ("index.html", "report.md", "methods.txt"):
        assert "hosted were made elsewhere and imported, and are unverified" in (tree / name).read_text(
            "utf-8"
        )
    assert json.loads((tree / "results.json").read_bytes())["unverified_arms"] == ["hosted"]
    assert finished[1].verdicts[0].startswith("hosted (unverified) against")
    assert {row["arm"] for row in table_of(tree, "cost_fresh_shared")} == set(ARMS)


def test_check_rescores_them_and_sees_an_edit(finished, tmp_path):
    checked = check(finished[1].archive)
    assert (checked.status, checked.rescored) == ("intact", len(score(finished[0]).attempts))
    tree = shutil.copytree(finished[1].path, tmp_path / "tree")
    replace_in(tree / "study" / TABLE, "length", "stop")
    rewrite_manifest(tree)
    assert any(TABLE in line for line in check(tree).changes)
    with pytest.raises(Mismatch):
        export(tree, tmp_path / "out", organization="Lab")


def test_replicate_never_counts_them_as_regenerated(finished, command, monkeypatch):
    study, made = finished
    monkeypatch.setattr(sys.modules[regenerate.__module__], "open_backend", ScriptedModel(study))
    options = ("replicate", made.path, "--model", study.root / study.protocol.arms[0].model)
    status, found = command(*options, "--json")
    assert (status, found["unverified_arms"], found["attempts"] - found["regenerated"]) == (0, ["hosted"], 6)
    assert "Not verified: the outputs of hosted were imported" in command(*options)[1]


def test_a_study_of_imported_arms_alone_is_reported_but_not_replicated(study):
    arms = [HOSTED, HOSTED | {"name": ARMS[0]}]
    edit_json(
        study.protocol_path,
        lambda one: one.update(arms=arms, tasks={"generation": one["tasks"]["generation"]}),
    )
    edit_json(study.plan_path, lambda plan: plan.update(endpoints=plan["endpoints"][:1]))
    for folder in ("runs", "audits", "lock"):
        shutil.rmtree(study.root / folder)
    study.bindings_path.unlink()
    bind(study)
    lock(study)
    infer(study, Tuning())
    made = report(study)
    assert check(made.path).status == "intact"
    with pytest.raises(BadInput, match="none can be regenerated"), original(made.path):
        pass


def test_lock_names_every_fault_of_the_table(study):
    first, second, *_ = (item.id for item in read_banks(study)["generation"])
    rows = [[first, "", ""], [first, "", "timeout"], ["stray", "", ""]]
    write_table(study.root / TABLE, ["item", "output", "finish_reason"], rows)
    with pytest.raises(BadInput) as error:
        lock(study, "a new table")
    for fault in ("repeated from line 2", "'timeout'", "'stray' is no item", f"no row for {second!r}"):
        assert fault in str(error.value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tasks": None}, "cannot take workflow"),
        ({"adapter": "a"}, "no effect"),
        ({"outputs": "../x.csv"}, "data/"),
    ],
)
def test_an_arm_that_cannot_be_imported_is_refused(study, change, cause):
    edit_json(study.protocol_path, lambda protocol: protocol["arms"][-1].update(change))
    with pytest.raises(BadInput, match=cause):
        lock(study, "another arm")


@pytest.fixture(scope="module")
def exported(finished, tmp_path_factory):
    """Each arm's record and samples."""
    out, arms = tmp_path_factory.mktemp("exported"), {}
    for path in export(finished[1].archive, out, organization="Our Lab"):
        if path.suffix == ".json":
            record = json.loads(path.read_bytes())
            content = (out / record["detailed_evaluation_results"]["file_path"]).read_bytes()
            assert digests.of_bytes(content) == record["detailed_evaluation_results"]["checksum"]
            arms[record["model_info"]["name"]] = record, [json.loads(line) for line in content.splitlines()]
    return arms


def test_an_export_holds_the_reports_means_and_the_samples_behind_them(finished, exported):
    for mean in json.loads((finished[1].path / "results.json").read_bytes())["means"]:
        record, samples = exported[mean["arm"]]
        scores = {
            one["evaluation_name"]: one["score_details"]["score"] for one in record["evaluation_results"]
        }
        assert scores.get(mean["endpoint"]) == mean["mean"]
        if mean["endpoint"] != "delivery-usable":
            values = [
                one["evaluation"]["score"] for one in samples if one["evaluation_name"] == mean["endpoint"]
            ]
            assert sum(values) / len(values) == pytest.approx(mean["mean"], abs=1e-6)


def test_an_export_credits_no_model_with_what_is_not_its_own(exported):
    assert [record["model_info"]["id"] for record, _ in exported.values()] == [
        f"Our-Lab/{arm}" for arm in exported
    ]
    record, samples = exported["hosted"]
    assert record["model_info"]["additional_details"]["outputs"] == "imported, unverified"
    assert "token_usage" not in samples[0] and "generation_config" not in record["evaluation_results"][0]


def test_a_base_from_the_hub_keeps_its_name_and_its_local_fine_tune_does_not(study, tmp_path):
    def pin(bindings):
        for binding in bindings["arms"].values():
            binding["model"]["revision"] = "a" * 40

    edit_json(study.bindings_path, pin)
    paths = export(report(study).path, tmp_path / "out", organization="Lab", samples=False)
    ids = [json.loads(path.read_bytes())["model_info"]["id"] for path in paths]
    assert ids == [study.protocol.arms[0].model, f"Lab/{ARMS[1]}", "Lab/hosted"]


def test_an_export_can_withhold_the_questions_and_spares_the_report(finished, command, tmp_path):
    options = ("export", finished[1].path, "--organization", "Lab", "--no-samples", "--out")
    assert command(*options, tmp_path)[0] == 0
    assert [path.suffix for path in tmp_path.glob("data/*/*/*/*")] == [".json"] * 3
    assert command(*options, finished[1].path / "out")[0] == 2


def test_an_export_fits_the_schemas_of_every_eval_ever(exported):
    if not find_spec("every_eval_ever"):
        pytest.skip("needs every-eval-ever's schemas: see docs/compare.md")
    whole, one = (
        jsonschema.Draft7Validator(
            json.loads((resources.files("every_eval_ever") / "schemas" / name).read_bytes())
        )
        for name in ("eval.schema.json", "instance_level_eval.schema.json")
    )
    for record, samples in exported.values():
        assert record["schema_version"] == whole.schema["version"]
        whole.validate(record)
        assert not whole.is_valid(record | {"model_info": {}})
        for sample in samples:
            one.validate(sample)
