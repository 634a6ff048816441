import json
import shutil

import pytest

from pibench import folders
from pibench.study import Study
from tests.support.studies import ROOT, edit_json, finished_study, scripted_study, write_json

MODEL = "models/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    return scripted_study(tmp_path_factory.mktemp("pristine")).root


@pytest.fixture
def folder(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "a study 研究")


def change_one_byte(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def test_an_untouched_study_passes_and_its_scorers_are_audited(folder, pibench):
    status, printed = pibench("verify", "--study", folder)
    audit = json.loads((folder / "audits/package_validation.json").read_text())
    assert (status, audit["failed"]) == (0, 0), printed
    assert audit["passed"] == audit["checks"] >= 3696


def test_one_changed_byte_in_a_weight_adapter_item_or_plan_is_named_with_all_the_others(folder, pibench):
    change_one_byte(folder / MODEL / "model.safetensors", b"m", b"n")
    change_one_byte(folder / "data/adapters/360m-final/adapter_model.safetensors", b"f", b"g")
    change_one_byte(folder / "data/banks/citation.jsonl", b"?", b"!")
    change_one_byte(folder / "configs/analysis_plan.json", b"0.95", b"0.90")
    (folder / MODEL / "chat_template.jinja").write_text("unasked")
    (folder / MODEL / "config.json").unlink()
    (folder / "data/notes.txt").write_text("unasked")
    status, printed = pibench("verify", "--study", folder)
    assert status == 1
    for line in (
        f"changed: {MODEL}/model.safetensors",
        "changed: data/adapters/360m-final/adapter_model.safetensors",
        "changed: data/banks/citation.jsonl",
        "changed: analysis_plan.json",
        f"extra: {MODEL}/chat_template.jinja",
        f"missing: {MODEL}/config.json",
        "extra: data/notes.txt",
    ):
        assert line in printed


@pytest.mark.parametrize("path", [f"{MODEL}/model.safetensors", "data/banks/citation.jsonl"])
def test_infer_refuses_what_is_not_as_bound_or_locked(folder, pibench, path):
    change_one_byte(folder / path, b"e", b"f")
    status, printed = pibench("infer", "--study", folder)
    assert (status, f"changed: {path}" in printed) == (1, True)
    assert not (folder / "runs/records.jsonl").exists()


def test_an_arm_that_names_another_adapter_than_it_is_bound_to_is_refused(folder, pibench):
    swap = {"adapter": "data/adapters/135m-domain"}
    edit_json(folder / "configs/protocol.json", lambda protocol: protocol["arms"][2].update(swap))
    assert pibench("lock", "--study", folder)[0] == 0
    status, printed = pibench("infer", "--study", folder)
    assert (status, "135m-final: the protocol's adapter" in printed) == (1, True)


def test_a_second_writer_is_turned_away(folder, pibench):
    with folders.exclusive(folder / "runs"):
        status, printed = pibench("infer", "--study", folder)
    assert (status, "Another pibench is writing" in printed) == (2, True)


def test_pickled_weights_do_not_bind(folder, pibench):
    (folder / MODEL / "model.safetensors").rename(folder / MODEL / "pytorch_model.bin")
    status, printed = pibench("bind", "--study", folder)
    assert (status, "never loaded" in printed) == (2, True)


def test_a_model_folder_with_an_adapter_in_it_does_not_bind(folder, pibench):
    write_json(folder / MODEL / "adapter_config.json", {})
    status, printed = pibench("bind", "--study", folder)
    assert (status, "it holds an adapter" in printed) == (2, True)


def test_a_newer_format_is_refused(folder, pibench):
    edit_json(folder / "configs/model_bindings.json", lambda bindings: bindings.update(format=2, novel=True))
    assert "has format 2, and this pibench reads up to 1" in pibench("infer", "--study", folder)[1]


def test_the_plan_changes_freely_until_results_are_seen_and_then_only_by_amendment(tmp_path, pibench):
    plan = finished_study(tmp_path).plan_path
    edit_json(plan, lambda plan: plan.update(seed=1))
    assert pibench("score", "--study", tmp_path)[0] == 1
    assert pibench("lock", "--study", tmp_path)[0] == pibench("score", "--study", tmp_path)[0] == 0
    assert Study(tmp_path).lock().amendments == ()

    edit_json(plan, lambda plan: plan.update(seed=2))
    status, printed = pibench("lock", "--study", tmp_path)
    assert (status, "--amend" in printed) == (2, True)
    assert pibench("lock", "--study", tmp_path, "--amend", "A reviewer asked.")[0] == 0
    [amendment] = Study(tmp_path).lock().amendments
    assert (amendment.reason, amendment.changed) == ("A reviewer asked.", ("analysis_plan.json",))
    assert amendment.plan_before.seed == 1

    (tmp_path / "lock/study.json").unlink()
    assert pibench("lock", "--study", tmp_path)[0] == 2


def test_the_full_size_study_says_what_to_provide(pibench):
    folder = ROOT / "configs/qwen-gemma-27b"
    before = set(folder.rglob("*"))
    status, printed = pibench("verify", "--study", folder)
    assert status == 1
    for name in (
        "qwen-domain",
        "qwen-final",
        "gemma-domain",
        "gemma-final",
        "workflow.jsonl",
        "pibench bind",
    ):
        assert name in printed
    assert set(folder.rglob("*")) == before
