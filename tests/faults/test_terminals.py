"""An ASCII locale in a folder with a space and CJK in its name, and a pipe that nobody reads."""

import os
import subprocess
import sys

import pytest

from tests.faults.commands import COMMANDS, result_in
from tests.support.studies import ROOT

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def process(folder, line, settings=(), stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "pibench", *line.split()]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | dict(settings)
    return subprocess.run(command, cwd=folder, env=environment, stdout=stdout, stderr=subprocess.PIPE)


@pytest.mark.parametrize("command", ["report", "bank-build"])
def test_the_locale_changes_no_result(user, command):
    whole, folder = user.result(user.folder_for(command, "plain"), command), user.folder_for(command)
    done = process(folder, COMMANDS[command][1], ASCII)
    assert done.returncode == 0, done.stderr
    assert result_in(folder, command) == whole


def test_a_closed_pipe_costs_no_result_and_gives_no_traceback(user):
    whole, folder = user.result(user.folder_for("score", "read"), "score"), user.folder_for("score")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert process(folder, "score", stdout=pipe).stderr == b""
    assert result_in(folder, "score") == whole
