import shutil

import pytest

from pibench.stages.report import report
from pibench.study import Study
from tests.support.browser import browser, page  # noqa: F401
from tests.support.reports import small_study


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Shared, so not to be changed. It has been reported once."""
    study = small_study(tmp_path_factory.mktemp("finished"))
    return study, report(study, tmp_path_factory.mktemp("made") / "report")


@pytest.fixture
def made(finished):
    return finished[1]


@pytest.fixture
def study(finished, tmp_path):
    return Study(shutil.copytree(finished[0].root, tmp_path / "study"))


@pytest.fixture
def tree(made, tmp_path):
    return shutil.copytree(made.path, tmp_path / "tree")
