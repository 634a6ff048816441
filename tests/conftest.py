from pathlib import Path

import pytest

from tests.support.command import status_of

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def shared():
    """Real public data that is no part of the repository."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder


@pytest.fixture
def pibench(capsys):
    """Run the command line in this process. Returns the exit status and all that it printed."""

    def run(*arguments):
        status = status_of(*arguments)
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tests.support.models import save_model

    return save_model(tmp_path_factory.mktemp("tiny"))
