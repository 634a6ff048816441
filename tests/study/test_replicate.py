"""Replication and its audit, on tiny real models. Each must be seen to fail."""

import json
import shutil

import attrs
import pytest

from pibench import disk, storage
from pibench.backends import open_backend
from pibench.engine.jobs import Tuning
from pibench.stages.infer import infer
from pibench.stages.report import report
from pibench.stages.score import score
from pibench.study import Study
from tests.support.studies import edit_json

ONE_THREAD = Tuning(threads=1)


@pytest.fixture(scope="module")
def honest(make_tiny_study, tmp_path_factory):
    study = make_tiny_study(tmp_path_factory.mktemp("honest"))
    infer(study, ONE_THREAD)
    return study, report(study)


@pytest.fixture
def replicate(pibench):
    def run(path, *options):
        status, printed = pibench("replicate", path, "--threads", 1, "--json", *options)
        return status, json.JSONDecoder().raw_decode(printed)[0]

    return run


def forged(study, folder, change):
    """A report that passes `check`, since it was rebuilt from records that were edited."""
    study = Study(shutil.copytree(study.root, folder / "forged"))
    disk.write(study.records.path, storage.lines_bytes(change(study.records.read())))
    return report(study).path


def test_an_honest_report_is_identical_from_its_archive_at_another_batch_size(honest, replicate, pibench):
    status, result = replicate(honest[1].archive, "--batch-size", 3, "--digest", honest[1].seal)
    assert (status, result["identical"], result["results_digest"]) == (0, True, honest[1].results_digest)
    assert result["regenerated"] == result["attempts"]
    assert pibench("check", honest[1].path)[0] == 0


def test_a_sample_follows_its_seed(honest, replicate):
    def sampled(seed):
        _, result = replicate(honest[1].path, "--engine", "reference", "--sample", 3, "--seed", seed)
        assert result["regenerated"] == 3
        return [(one["arm"], one["item"]) for one in result["divergences"]]

    assert sampled(1) == sampled(1) != sampled(2)


def test_the_other_engine_is_not_identical_but_passes_the_audit(honest, pibench):
    status, printed = pibench(
        "replicate", honest[1].path, "--engine", "reference", "--sample", 4, "--threads", 1
    )
    assert (status, "engine: recorded invariant 1; here reference 1" in printed) == (1, True)
    status, printed = pibench("replicate", honest[1].path, "--engine", "reference", "--audit", "--threads", 1)
    assert (status, "Passed" in printed) == (0, True), printed


def edit_one(**edits):
    def change(records):
        # The shortest prompt is no workflow's, so no later turn depends on its answer.
        at = min(range(len(records)), key=lambda at: (-len(records[at].token_ids), records[at].prompt_tokens))
        records[at] = attrs.evolve(records[at], **{name: edit(records[at]) for name, edit in edits.items()})
        return records

    return change


EDITS = {
    "text": (edit_one(text=lambda one: one.text + "!"), "text does not follow"),
    "token": (edit_one(token_ids=lambda one: (*one.token_ids[:4], 77, *one.token_ids[5:])), "token 5 is"),
    "log-probability": (
        edit_one(logprobs=lambda one: (*one.logprobs[:4], -9.0, *one.logprobs[5:])),
        "token 5 has",
    ),
}


@pytest.mark.parametrize("what", EDITS)
def test_one_edited_answer_is_found_by_regenerating_and_by_the_audit(what, honest, tmp_path, replicate):
    path = forged(honest[0], tmp_path, EDITS[what][0])
    status, result = replicate(path)
    [divergence] = result["divergences"]
    assert (status, divergence["what"], divergence["token"]) == (1, what, None if what == "text" else 5)
    status, result = replicate(path, "--audit")
    assert (status, EDITS[what][1] in str(result)) == (1, True)


@pytest.mark.parametrize("tokens", [lambda one: one.token_ids[:3], lambda one: (10**6, *one.token_ids[1:])])
def test_the_audit_refuses_tokens_that_no_generation_could_give(tokens, honest, tmp_path, replicate):
    change = edit_one(token_ids=tokens, logprobs=lambda one: one.logprobs[: len(tokens(one))])
    status, result = replicate(forged(honest[0], tmp_path, change), "--audit")
    assert (status, "do not end where" in str(result)) == (1, True)


@pytest.mark.parametrize("impostor", [None, "data/adapters/135m-domain"])
def test_the_audit_finds_another_model_in_an_arms_place(impostor, make_tiny_study, tmp_path, replicate):
    study = make_tiny_study(tmp_path)

    def swapped(arms, device, tuning):
        adapter = impostor and tmp_path / impostor
        arms = [attrs.evolve(arm, adapter=adapter) if arm.name == "135m-final" else arm for arm in arms]
        return open_backend(arms, device, tuning)

    infer(study, ONE_THREAD, swapped)
    status, result = replicate(report(study).path, "--audit")
    assert (status, [arm["arm"] for arm in result["arms"] if arm["problems"]]) == (1, ["135m-final"])


def test_forged_correct_answers_change_a_conclusion(make_tiny_study, tmp_path, replicate):
    study = make_tiny_study(tmp_path / "honest", items_per_task=8)
    infer(study, ONE_THREAD)
    ideal = {
        one.attempt.records[0].request: one.attempt.item.reference_outputs()[0]
        for one in score(study).attempts
        if (one.attempt.arm, one.attempt.task) == ("135m-final", "citation")
    }

    def improve(records):
        return [
            attrs.evolve(one, text=ideal[one.request], finish_reason="stop") if one.request in ideal else one
            for one in records
        ]

    _, result = replicate(forged(study, tmp_path, improve))
    assert result["changed_verdicts"] == 8
    assert any("recorded better; here inconclusive" in line for line in result["changed_conclusions"])


def test_a_cut_by_the_clock_is_replayed_on_a_machine_of_another_speed(
    make_tiny_study, tmp_path, replicate, pibench
):
    study = make_tiny_study(tmp_path)
    edit_json(
        study.protocol_path, lambda protocol: protocol["tasks"]["workflow"]["budgets"].update(seconds=500)
    )
    pibench("lock", "--study", tmp_path)
    infer(study := Study(tmp_path), ONE_THREAD)
    slow = [attrs.evolve(one, timing=attrs.evolve(one.timing, decode=501.0)) for one in study.records.read()]
    disk.write(study.records.path, storage.lines_bytes(slow))
    made = report(study)
    assert b'"over_budget"' in (made.path / "verdicts.jsonl").read_bytes()
    status, result = replicate(made.path)
    assert (status, result["results_digest"]) == (0, made.results_digest)


def test_a_local_model_is_found_by_its_digests_wherever_it_lies(honest, tiny_model, tmp_path, pibench):
    moved = tiny_model.rename(tmp_path / "elsewhere")
    try:
        assert "--model" in pibench("replicate", honest[1].path)[1]
        assert pibench("replicate", honest[1].path, "--sample", 2, "--model", tmp_path)[0] == 1
        assert pibench("replicate", honest[1].path, "--sample", 2, "--model", moved)[0] == 0
    finally:
        moved.rename(tiny_model)
