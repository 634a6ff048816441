import json
from pathlib import Path

import pytest

from pibench.cli import main


@pytest.fixture(scope="session")
def logs():
    """Made by lm-eval 0.4.13 and Inspect 0.3.299: see logs/tasks/make.py."""
    return Path(__file__).parent / "logs"


@pytest.fixture
def command(capsys):
    """Returns the exit status, and standard output or else the error."""

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        out, error = capsys.readouterr()
        return status, json.loads(out) if out and "--json" in arguments else out or error

    return run
