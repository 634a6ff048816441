"""A second command that starts while the first is writing."""

import subprocess
import sys

import pytest

from pibench.study import Study
from tests.faults.writes import before_each_write
from tests.support.studies import ROOT


def once(act):
    """At the first rename or record, by when a command has read what it is going to change."""
    results = []

    def at_most_once(event, path):
        if (event == "os.rename" or path.name == "records.jsonl") and not results:
            results.append(act())

    return at_most_once, results


@pytest.mark.parametrize("command", ["report", "run", "review-import", "diagrams", "bank-build", "rag"])
def test_the_second_is_turned_away_and_the_first_is_not_disturbed(user, command):
    whole, folder = user.result(user.folder_for(command, "whole"), command), user.folder_for(command)
    second, results = once(lambda: user.runs(folder, command))
    with before_each_write(folder, second):
        assert user.result(folder, command) == whole
    [(status, printed)] = results
    assert (status, "Another pibench is writing" in printed) == (2, True)


def test_an_arm_that_is_reported_as_bound_stays_bound(user):
    folder = user.folder("unbound")
    other = [sys.executable, "-m", "pibench", "bind", "--arm", "135m-final", "--study", folder]
    second, results = once(lambda: subprocess.run(other, cwd=ROOT, capture_output=True, timeout=60))
    with before_each_write(folder, second):
        assert user.types(folder, "bind --arm 135m-base")[0] == 0
    assert ("135m-final" in Study(folder).bindings().arms) == (results[0].returncode == 0)
