"""The manual's examples, on a tiny real model."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import pibench as api
from tests.support.runs import snapshot

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def home(tmp_path, monkeypatch, tiny_model):
    from tests.support.models import save_adapter

    monkeypatch.chdir(tmp_path)
    Path("my-base").symlink_to(tiny_model)
    save_adapter(tmp_path / "my-adapter", tiny_model)
    [table], [scorer] = blocks("run.md", "csv"), blocks("run.md", "python")
    Path("questions.csv").write_text(table, encoding="utf-8")
    Path("my_scorer.py").write_text(scorer, encoding="utf-8")
    return tmp_path


def test_the_commands_work_and_their_report_replicates_elsewhere(home, pibench, tiny_model):
    for command in "".join(blocks("run.md", "sh")).splitlines():
        short = ["--max-new-tokens", 4] * command.startswith("pibench run")
        status, printed = pibench(*shlex.split(command)[1:], *short)
        assert status == 0, printed
    archive = shutil.copy(next(home.glob("my-study/reports/*.zip")), home / "sent.zip")
    assert "--model" in pibench("replicate", archive)[1]
    assert api.replicate(archive, models=[tiny_model]).identical


def test_the_python_examples_work(home):
    names = {}
    for example in blocks("api.md", "python"):
        exec(example, names)
    assert names["checked"].status == "intact" and names["replication"].identical
    assert names["result"].engine == "invariant"


def test_a_dry_run_counts_what_a_run_then_uses_and_writes_nothing(home, tiny_model):
    from pibench.study import Study
    from tests.support.models import load_stock

    options = {"model": "my-base", "adapters": "my-adapter", "out": "study", "max_new_tokens": 2, "limit": 3}
    before = snapshot(home)
    expected = api.dry_run("questions.csv", **options)
    assert snapshot(home) == before and not Path("study").exists()
    api.run("questions.csv", engine="reference", **options)
    assert expected.prompt_tokens == sum(one.prompt_tokens for one in Study(home / "study").records.read())
    assert (expected.n_items, expected.most_output_tokens) == (3, 12)
    adapter = Path("my-adapter/adapter_model.safetensors").stat().st_size
    assert expected.weight_bytes == 2 * load_stock(tiny_model).num_parameters() + adapter
    assert api.run("questions.csv", **options).engine == "reference"


def test_a_dry_run_refuses_the_adapter_of_another_base(home):
    from tests.support.models import save_adapter, save_model

    save_adapter(home / "foreign", save_model(home / "narrow", intermediate_size=64))
    with pytest.raises(api.PibenchError, match="does not fit"):
        api.dry_run("questions.csv", model="my-base", adapters="foreign", out="study")


def test_every_exported_name_is_there_and_no_other():
    assert all(callable(getattr(api, name)) for name in api.__all__)
    assert not hasattr(api, "rum")
