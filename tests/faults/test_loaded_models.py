"""What a local backend finds out about a tiny real model, and what it records."""

import shutil

import attrs
import pytest
import torch

from pibench import digests
from pibench.backends import open_backend
from pibench.backends.chat import Chat
from pibench.engine.jobs import Tuning
from pibench.engine.loading import read_config
from pibench.records import Message, Request
from pibench.stages.named_model import locate_arm
from pibench.study.protocol import Arm
from tests.support.models import TEMPLATE, save_adapter, save_tokenizer
from tests.support.runs import sums
from tests.support.studies import edit_json

on_both_engines = pytest.mark.parametrize("engine", ["invariant", "reference"])
QUESTION = (Message("user", "Why?"),)


def load(engine, model, **adapters):
    """The backend of a base and its adapters, and the record that each arm gives."""
    tuning, arms = Tuning(threads=1), [Arm(name="base", model=str(model))]
    arms += [attrs.evolve(arms[0], name=name, adapter=str(path)) for name, path in adapters.items()]
    located = [locate_arm(arm, engine, "cpu", tuning) for arm in arms]
    backend, records = open_backend(located, "cpu", tuning), {}
    for arm in located:
        backend.submit(Request(arm.setup, QUESTION, 6))
        [records[arm.name]] = backend.records()
    return backend, records


@pytest.fixture
def model(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model")


@on_both_engines
@pytest.mark.parametrize("size", [0, 0.05])
def test_the_probe_tells_an_idle_adapter_and_the_applied_tensors_are_counted(engine, size, model, tmp_path):
    backend, _ = load(engine, model, tuned=save_adapter(tmp_path / "adapter", model, size=size))
    assert backend.load.adapter_changes_logits == {"tuned": size > 0}
    assert backend.load.adapter_tensors == {"tuned": 2 * 7 * 2}


@on_both_engines
def test_an_adapter_is_never_merged_so_its_base_keeps_every_bit(engine, model, tmp_path):
    _, beside = load(engine, model, tuned=save_adapter(tmp_path / "adapter", model))
    _, alone = load(engine, model)
    assert alone["base"].logprobs == beside["base"].logprobs != beside["tuned"].logprobs


def test_the_reference_engine_asks_for_deterministic_kernels(model):
    modes = set()

    def note(*_):
        modes.add(torch.are_deterministic_algorithms_enabled())

    with torch.nn.modules.module.register_module_forward_hook(note):
        load("reference", model)
    assert modes == {True}


def test_the_models_own_decoding_defaults_are_listed_as_overridden(model):
    edit_json(
        model / "generation_config.json", lambda one: one.update(do_sample=True, repetition_penalty=1.3)
    )
    backend, _ = load("reference", model)
    assert {"do_sample=True", "repetition_penalty=1.3"} <= set(backend.load.overridden_defaults)


def test_the_prompts_digest_is_of_its_final_token_ids(model):
    save_tokenizer(model, "{{ bos_token }}" + TEMPLATE, add_bos_token=True)
    token_ids = Chat(model, None, read_config(model), {}).prompt(QUESTION).token_ids
    assert load("reference", model)[1]["base"].prompt_sha256 == digests.of_value(list(token_ids))


def test_thinking_that_the_template_opened_and_the_limit_cut_is_no_answer(model, pibench, tmp_path):
    save_tokenizer(model, TEMPLATE + "<think>\n")
    adapter, table, out = save_adapter(tmp_path / "adapter", model), tmp_path / "sums.csv", tmp_path / "study"
    table.write_text(sums(2))
    pibench("run", table, "--model", model, "--adapter", adapter, "--out", out, "--max-new-tokens", 3)
    assert "base: 2 unfinished_thinking" in pibench("score", "--study", out)[1]
