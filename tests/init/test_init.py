import json
import socket
import sys
import zipfile

import jsonschema
import pytest

from pibench import digests, environment
from pibench.banks import bank_problems
from pibench.banks.audit import validate_scorers
from pibench.stages.init import add_replication_files
from pibench.study import Study
from tools.install import LOCKS, ROOT


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def starter(pibench, tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", lambda *_: pytest.fail("init opened a socket"))
    assert pibench("init", tmp_path / "study")[0] == 0
    return tmp_path / "study"


def test_the_starter_is_a_sound_study_of_the_shipped_models(starter, pibench):
    study = Study(starter)
    shipped = {(arm.model, arm.revision) for arm in Study(ROOT).protocol.arms}
    assert {(arm.model, arm.revision) for arm in study.protocol.arms} == shipped
    assert pibench("lock", "--study", starter)[0] == 0
    assert not list(bank_problems(study))
    audit = validate_scorers(study)
    assert audit.passed == audit.checks > 0


def test_each_config_fits_the_schema_that_it_names(starter):
    for path in (Study(starter).protocol_path, Study(starter).plan_path):
        config = json.loads(path.read_bytes())
        jsonschema.validate(config, json.loads((path.parent / config["$schema"]).read_bytes()))


def test_two_studies_have_the_same_bytes_and_no_path_of_this_machine(starter, pibench, tmp_path):
    pibench("init", tmp_path / "another")
    assert contents(starter) == contents(tmp_path / "another")
    for name, content in contents(starter).items():
        assert not any(f"{path}/".encode() in content for path in (ROOT, tmp_path, sys.prefix)), name


def test_the_wheel_is_pinned_and_holds_the_code_that_runs(starter):
    [wheel] = starter.glob("lock/*.whl")
    assert f"--hash=sha256:{digests.of_file(wheel)}\n" in (starter / "lock/pibench.txt").read_text()
    with zipfile.ZipFile(wheel) as archive:
        for name in ("pibench/cli/init.py", "pibench/pages/base.css", "scoring/__init__.py"):
            assert archive.read(name) == (ROOT / name).read_bytes()
        assert not [name for name in archive.namelist() if name.endswith(".pyc")]


def test_a_studys_tools_agree_with_the_other_locks_and_leave_out_ours(starter):
    pins = {pin.name: pin.specifier for pin in environment.read_pins(starter / "lock/sessions.txt")}
    assert "nox" in pins and "pytest" not in pins
    for lock in ("tools.txt", "cpu.txt", "cuda.txt"):
        assert all(
            pins.get(pin.name, pin.specifier) == pin.specifier for pin in environment.read_pins(LOCKS / lock)
        )


@pytest.mark.parametrize("name", ["README.md", "lock/pibench.txt", "tools", "protocol.json"])
def test_a_file_in_the_way_is_named_and_nothing_is_written(pibench, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    status, printed = pibench("init", tmp_path)
    assert status == 2 and str(tmp_path / name) in printed
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "options", [("--model", "a/b"), ("--adapter", "a/b"), ("--model", "a/b", "--adapter", "./absent")]
)
def test_arms_that_cannot_be_made_leave_no_folder(pibench, tmp_path, options):
    assert pibench("init", tmp_path / "study", *options)[0] == 2
    assert not (tmp_path / "study").exists()


def test_adding_the_files_keeps_the_users_own_and_can_be_repeated(tmp_path, capsys):
    (tmp_path / "README.md").write_text("mine")
    add_replication_files(tmp_path)
    first = contents(tmp_path)
    add_replication_files(tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"
    assert (tmp_path / "noxfile.py").read_bytes() == (ROOT / "noxfile.py").read_bytes()
    assert contents(tmp_path) == first
    assert capsys.readouterr().err == ""


def test_a_study_that_carries_another_pibench_says_so_and_keeps_it_until_asked(tmp_path, capsys):
    add_replication_files(tmp_path)
    current, pin, [wheel] = contents(tmp_path), tmp_path / "lock/pibench.txt", tmp_path.glob("lock/*.whl")
    for path in (pin, wheel, tmp_path / "lock/cpu.txt"):
        path.write_text("older")
    add_replication_files(tmp_path)
    assert "carries another pibench" in capsys.readouterr().err
    assert wheel.read_text() == "older"
    pin.unlink()
    add_replication_files(tmp_path)
    assert contents(tmp_path) == current
