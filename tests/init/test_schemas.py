import json

import pytest
from jsonschema import Draft202012Validator

from pibench import storage
from pibench.errors import BadInput
from pibench.stages.init.schemas import schema_of
from pibench.study.plan import Plan
from pibench.study.protocol import Protocol
from tools.install import ROOT

FILES = {Protocol: "protocol.json", Plan: "analysis_plan.json"}
WRONG = {
    "unknown key": (Protocol, lambda config: config.update(titel="x")),
    "unknown nested key": (Protocol, lambda config: config["arms"][0].update(lora="x")),
    "missing key": (Protocol, lambda config: config["arms"][0].pop("model")),
    "no arms": (Protocol, lambda config: config.update(arms=[])),
    "unknown engine": (Protocol, lambda config: config.update(engine="fast")),
    "newer format": (Protocol, lambda config: config.update(format=2)),
    "optional number too low": (Protocol, lambda config: config.update(context_tokens=0)),
    "deep number too low": (
        Protocol,
        lambda config: config["tasks"]["workflow"]["budgets"].update(seconds=0),
    ),
    "schema that is no text": (Protocol, lambda config: config.update({"$schema": 1})),
    "number as text": (Plan, lambda config: config.update(seed="1")),
    "seed too high": (Plan, lambda config: config.update(seed=2**32)),
    "percent for a share": (Plan, lambda config: config.update(confidence=95)),
    "empty optional list": (Plan, lambda config: config["endpoints"][0].update(kinds=[])),
    "unknown role": (Plan, lambda config: config["comparisons"][0].update(role="main")),
}


@pytest.fixture(scope="module")
def validators():
    return {kind: Draft202012Validator(schema_of(kind)) for kind in FILES}


@pytest.mark.parametrize("kind", FILES)
def test_the_schemas_accept_the_shipped_configs(validators, kind):
    Draft202012Validator.check_schema(validators[kind].schema)
    paths = list((ROOT / "configs").rglob(FILES[kind]))
    assert len(paths) > 1
    for path in paths:
        validators[kind].validate(json.loads(path.read_bytes()))


@pytest.mark.parametrize("kind", FILES)
def test_naming_a_schema_changes_nothing_that_is_read(tmp_path, kind):
    shipped = ROOT / "configs" / FILES[kind]
    storage.write_json(
        tmp_path / "named.json", {"$schema": "absent.json", **json.loads(shipped.read_bytes())}
    )
    assert storage.read_config(tmp_path / "named.json", kind) == storage.read_config(shipped, kind)


@pytest.mark.parametrize("fault", WRONG)
def test_schema_and_reader_refuse_alike(validators, tmp_path, fault):
    kind, spoil = WRONG[fault]
    config = json.loads((ROOT / "configs" / FILES[kind]).read_bytes())
    spoil(config)
    assert not validators[kind].is_valid(config)
    storage.write_json(tmp_path / "wrong.json", config)
    with pytest.raises(BadInput):
        storage.read_config(tmp_path / "wrong.json", kind)
