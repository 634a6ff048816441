import json
from pathlib import Path

import pytest

from tests.support.command import status_of


@pytest.fixture(scope="session")
def logs():
    """Made by lm-eval 0.4.13 and Inspect 0.3.299: see logs/tasks/make.py."""
    return Path(__file__).parent / "logs"


@pytest.fixture
def command(capsys):
    """Returns the exit status, and standard output or else the error."""

    def run(*arguments):
        status = status_of(*arguments)
        out, error = capsys.readouterr()
        return status, json.loads(out) if out and "--json" in arguments else out or error

    return run
