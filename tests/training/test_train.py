import json
import shutil

import peft
import pytest
import torch
from safetensors.torch import load_file

from pibench import digests
from pibench.engine.loading import load_model
from pibench.study import Study, model_files
from pibench.training.__main__ import main
from pibench.training.audit import read_audit
from pibench.training.optimise import summed_loss
from pibench.training.recipe import read_recipe
from pibench.training.train import stage_examples, train
from tests.support.command import status_of
from tests.support.studies import edit_json


def adapter_digests(folder):
    return {name: model_files.hash_folder(folder / "data" / name, "adapter") for name in ("first", "second")}


def run(folder, *arguments):
    return status_of("--study", folder, *arguments, main=main)


def test_the_saved_adapter_lowers_the_loss_under_stock_peft(folder, chat):
    study = Study(folder)
    train(study, ["first"])
    unseen = next(stage_examples(study, read_recipe(study).stages[1], chat))
    base = load_model(folder / "llama", "cpu").float()
    before = summed_loss(base, unseen)
    assert summed_loss(peft.PeftModel.from_pretrained(base, folder / "data/first"), unseen) < 0.7 * before


def test_the_second_stage_continues_from_the_first(folder):
    assert run(folder) == 0
    first, second = read_audit(Study(folder)).arms.values()
    assert second.continued_from == first.adapter != second.adapter
    assert second.losses[0] < 0.7 * first.losses[0]


def test_the_seed_alone_decides_the_bytes_even_when_stages_run_apart(folder, tmp_path):
    apart, reseeded = (shutil.copytree(folder, tmp_path / name) for name in ("apart", "reseeded"))
    edit_json(reseeded / "configs/training.json", lambda recipe: recipe.update(seed=2))
    state = torch.get_rng_state()
    train(Study(folder))
    assert torch.equal(torch.get_rng_state(), state)
    with torch.random.fork_rng():
        torch.manual_seed(99)
        train(Study(apart), ["first"])
        train(Study(apart), ["second"])
    train(Study(reseeded))
    assert adapter_digests(apart) == adapter_digests(folder) != adapter_digests(reseeded)
    assert read_audit(Study(apart)) == read_audit(Study(folder))


def test_an_adapter_is_two_files_in_bf16_with_no_path_of_this_machine(folder):
    [adapter] = train(Study(folder), ["first"])
    assert sorted(path.name for path in adapter.iterdir()) == list(model_files.ADAPTER)
    tensors = load_file(adapter / "adapter_model.safetensors")
    assert [tensor.dtype for tensor in tensors.values()] == [torch.bfloat16] * 8
    config = (adapter / "adapter_config.json").read_text()
    assert str(folder) not in config + (folder / "audits/training.json").read_text()
    assert json.loads(config)["target_modules"] == ["down_proj", "o_proj", "up_proj", "v_proj"]


def test_the_audit_counts_what_was_trained_on(folder):
    train(Study(folder), ["first"])
    trained = read_audit(Study(folder)).arms["first"]
    assert (trained.examples, len(trained.losses), trained.answer_tokens) == (12, 12, 12 * (len("iron") + 1))
    assert trained.banks == {"data/early.jsonl": digests.of_file(folder / "data/early.jsonl")}


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda recipe: recipe.update(epochs=3), "epochs"),
        (lambda recipe: recipe["families"].update(tiny=["first"]), "expected 2 arms"),
        (lambda recipe: recipe["families"].update(tiny=["base", "first"]), "arms that have an adapter"),
        (lambda recipe: recipe["families"].update(tiny=["first", "first"]), "written 2 times"),
        (lambda recipe: recipe["stages"][0].update(banks={"data/test.jsonl": "text"}), "not in the protocol"),
        (lambda recipe: recipe["stages"][0].update(banks={"data/early.jsonl": "essay"}), "found 'essay'"),
        (lambda recipe: recipe["stages"][0].update(steps=13), "only 12 examples"),
        (lambda recipe: recipe["stages"][0].update(warmup_steps=12), "must be below 12"),
        (lambda recipe: recipe["stages"][0].update(learning_rate=1e30), "diverged at step"),
        (lambda recipe: recipe["lora"].update(modules=["v_proj", "wq"]), "no linear layer named ['wq']"),
    ],
)
def test_a_bad_recipe_is_named_and_writes_no_adapter(folder, capsys, change, message):
    edit_json(folder / "configs/training.json", change)
    assert run(folder) == 2
    assert message in capsys.readouterr().err
    assert not (folder / "data/first").exists()


def test_nothing_is_trained_on_a_test_item(folder, capsys):
    with (folder / "data/late.jsonl").open("a") as bank:
        bank.write((folder / "data/test.jsonl").read_text())
    assert run(folder) == 2
    assert "is also in training" in capsys.readouterr().err
    assert not (folder / "data/first").exists()


def test_a_stage_cannot_run_before_the_one_it_continues(folder, capsys):
    assert run(folder, "--arm", "second") == 1
    assert "no adapter in data/first" in capsys.readouterr().err


def test_a_stage_does_not_continue_an_adapter_of_another_shape(folder, capsys):
    train(Study(folder), ["first"])
    edit_json(folder / "configs/training.json", lambda recipe: recipe["lora"].update(rank=4))
    assert run(folder, "--arm", "second") == 2
    assert "rank=4" in capsys.readouterr().err


def test_an_unknown_arm_is_refused(folder, capsys):
    assert run(folder, "--arm", "base") == 2
    assert "not ['base']" in capsys.readouterr().err
