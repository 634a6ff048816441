"""What a record is bound to: nothing is reused for another model, template, question or setting."""

import pytest

from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.stages.bind import bind
from pibench.stages.infer import infer
from pibench.stages.lock import lock
from pibench.study import Study
from tests.support.reports import ARMS
from tests.support.studies import ScriptedModel, edit_json

MODEL = "models/SmolLM2-135M-Instruct"


def asked_again(folder):
    bind(study := Study(folder))
    lock(study)
    infer(study, Tuning(), model := ScriptedModel(study))
    return model.asked


@pytest.mark.parametrize(
    ("name", "field", "arms"),
    [
        (f"{MODEL}/model.safetensors", "weights", ARMS),
        (f"{MODEL}/generation_config.json", "config", ARMS),
        (f"{MODEL}/tokenizer.json", "tokenizer", ARMS),
        (f"{MODEL}/chat_template.jinja", "template", ARMS),
        ("data/adapters/135m-final/adapter_config.json", "adapter", ARMS[1:]),
    ],
)
def test_a_changed_file_regenerates_its_arms_and_the_field_is_named(user, capsys, name, field, arms):
    folder = user.folder("inferred")
    (folder / name).write_text('{"use_rslora": true}')
    assert {arm for arm, _ in asked_again(folder)} == set(arms)
    assert f"Changed: {field}." in capsys.readouterr().err


def test_another_token_budget_regenerates_that_task_alone(user):
    folder = user.folder("inferred")
    edit_json(
        folder / "configs/protocol.json", lambda one: one["tasks"]["citation"].update(max_new_tokens=77)
    )
    bank = (folder / Study(folder).protocol.tasks["citation"].bank).read_bytes().splitlines()
    assert len(asked_again(folder)) == len(ARMS) * len(bank)


def test_an_adapter_that_mlx_would_ignore_is_refused(user):
    folder = user.folder("unbound")
    edit_json(folder / "configs/protocol.json", lambda one: one["arms"][1].update(backend="mlx"))
    with pytest.raises(BadInput, match=r"adapter.* would have no effect"):
        bind(Study(folder))
