"""Adapter options are honoured as peft honours them, or refused by name. No tensor is ever dropped."""

import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from pibench.engine.jobs import Job, Tuning
from pibench.engine.reference import ReferenceEngine
from pibench.errors import BadInput
from tests.support.engines import errors_against_float32, run, start
from tests.support.models import save_adapter, save_model
from tests.support.studies import edit_json

ENGINES = {
    "invariant": lambda model, adapter: start(model, [adapter] if adapter else []),
    "reference": lambda model, adapter: ReferenceEngine(model, adapter, "cpu", Tuning(threads=1)),
}
on_both_engines = pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)

HONOURED = {
    "rslora": {"use_rslora": True, "r": 9},
    "patterns": {"rank_pattern": {"q_proj": 7, "layers.1.mlp.up_proj": 1}, "alpha_pattern": {"v_proj": 40}},
    "regex": {"target_modules": r".*\.1\..*(k|down)_proj", "size": 0.3},
    "some_layers": {"target_modules": ["o_proj"], "layers_to_transform": [1], "size": 0.3},
    "rank_past_a_panel": {"r": 40, "lora_alpha": 20},
}
REFERENCE_ONLY = {
    "use_dora": {"use_dora": True},
    "modules_to_save": {"modules_to_save": ["lm_head"]},
    "embed_tokens": {"target_modules": ["embed_tokens"], "size": 0.3},
}


def is_applied_as_by_peft(engine, model, adapter):
    ours, stock = errors_against_float32(engine, model, adapter, 40)
    ignored, _ = errors_against_float32(start(model), model, adapter, 40, applied=False)
    return ours < 2 * stock < ignored


@on_both_engines
@pytest.mark.parametrize("options", HONOURED.values(), ids=HONOURED)
def test_options_are_honoured(engine, options, llama, tmp_path):
    adapter = save_adapter(tmp_path, llama, **options)
    assert is_applied_as_by_peft(engine(llama, adapter), llama, adapter)


@pytest.mark.parametrize("name", REFERENCE_ONLY)
def test_what_invariant_refuses_by_name_reference_honours(name, tmp_path):
    model = save_model(tmp_path / "model", tie_word_embeddings=False)
    adapter = save_adapter(tmp_path / "adapter", model, **REFERENCE_ONLY[name])
    with pytest.raises(BadInput, match=name):
        start(model, [adapter])
    assert is_applied_as_by_peft(ENGINES["reference"](model, adapter), model, adapter)


@pytest.mark.parametrize("option", [{"init_lora_weights": "pissa"}, {"bias": "all"}, {"from_the_future": 3}])
def test_invariant_refuses_options_that_it_does_not_know(option, llama, lora, tmp_path):
    shutil.copytree(lora, tmp_path, dirs_exist_ok=True)
    edit_json(tmp_path / "adapter_config.json", lambda config: config.update(option))
    with pytest.raises(BadInput, match=next(iter(option))):
        start(llama, [tmp_path])


def with_tensors(source, folder, name, change):
    shutil.copytree(source, folder, dirs_exist_ok=True)
    save_file(change(load_file(source / name)), folder / name, {"format": "pt"})
    return folder


DAMAGE = {
    "other_prefix": lambda saved: {name.replace("layers", "blocks"): one for name, one in saved.items()},
    "one_missing": lambda saved: dict(list(saved.items())[1:]),
    "one_extra": lambda saved: (
        saved | {"base_model.model.model.layers.9.mlp.up_proj.lora_A.weight": torch.ones(4, 96)}
    ),
    "other_shape": lambda saved: {name: one[:-1].clone() for name, one in saved.items()},
}


@on_both_engines
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_an_adapter_whose_tensors_do_not_all_apply_is_refused(engine, damage, llama, lora, tmp_path):
    with pytest.raises(BadInput, match="does not fit this model"):
        engine(llama, with_tensors(lora, tmp_path, "adapter_model.safetensors", damage))


@on_both_engines
@pytest.mark.parametrize("kind", ["gemma3", "qwen3_5"])
def test_an_adapter_trained_on_the_text_class_applies_to_the_multimodal_model(engine, kind, tmp_path):
    model = save_model(tmp_path / "model", kind)
    multimodal = save_adapter(tmp_path / "multimodal", model, target_modules=r".*language_model.*up_proj")
    text = with_tensors(
        multimodal,
        tmp_path / "text",
        "adapter_model.safetensors",
        lambda saved: {name.replace(".language_model", ""): one for name, one in saved.items()},
    )
    edit_json(text / "adapter_config.json", lambda config: config.update(target_modules=["up_proj"]))

    def logprobs(adapter):
        job = Job(key="", prompt=[5], forced=range(6, 20), max_new_tokens=14, adapter=adapter)
        return run(engine(model, adapter), [job])[""].logprobs

    assert logprobs(text) == logprobs(multimodal) != logprobs(None)


@on_both_engines
def test_weights_that_lack_a_tensor_are_refused(engine, llama, tmp_path):
    model = with_tensors(llama, tmp_path, "model.safetensors", lambda saved: dict(list(saved.items())[:-1]))
    with pytest.raises(BadInput, match="lack tensors"):
        engine(model, None)


@on_both_engines
def test_an_adapter_that_holds_nan_is_refused_not_scored(engine, llama, lora, tmp_path):
    broken = with_tensors(
        lora, tmp_path, "adapter_model.safetensors", lambda all_: {k: v * torch.nan for k, v in all_.items()}
    )
    with pytest.raises(BadInput, match="not finite"):
        run(engine(llama, broken), [Job(key="", prompt=[5, 6], max_new_tokens=2, adapter=broken)])
