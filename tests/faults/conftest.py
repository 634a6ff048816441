import os
import shutil

import pytest

from pibench.banks import audit
from pibench.stages.infer import infer
from pibench.stages.run import steps
from tests.faults.commands import COMMANDS, result_in, served_model, write_folders
from tests.support.runs import only_the_base_errs
from tests.support.server import server  # noqa: F401
from tests.support.studies import ScriptedModel


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Shared, so not to be changed."""
    return write_folders(tmp_path_factory.mktemp("folders"))


class User:
    def __init__(self, folders, scratch, pibench):
        self._folders, self._scratch, self._pibench = folders, scratch, pibench

    def folder(self, start, name="研究 1"):
        return shutil.copytree(self._folders / start, self._scratch / name)

    def folder_for(self, command, name="研究 1"):
        return self.folder(COMMANDS[command][0], name)

    def types(self, folder, line):
        os.chdir(folder)
        return self._pibench(*line.split())

    def runs(self, folder, command):
        return self.types(folder, COMMANDS[command][1])

    def result(self, folder, command):
        status, printed = self.runs(folder, command)
        assert status == 0, printed
        return result_in(folder, command)


@pytest.fixture
def user(folders, tmp_path, monkeypatch, pibench, server):  # noqa: F811
    """With scripted models in place of engines and services."""

    def scripted(study, tuning):
        return infer(study, tuning, ScriptedModel(study, only_the_base_errs))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(audit, "MIN_CHECKS", 0)
    monkeypatch.setattr(audit, "MIN_SYNTHETIC_ROUNDS", 0)
    monkeypatch.setattr(steps, "infer", scripted)
    server.script = served_model
    return User(folders, tmp_path, pibench)
