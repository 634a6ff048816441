import shutil

import pytest

from pibench.study import Study
from tests.support.reviews import script
from tests.support.studies import finished_study


@pytest.fixture(scope="package")
def finished(tmp_path_factory):
    return finished_study(tmp_path_factory.mktemp("finished"), script, items_per_task=2)


@pytest.fixture
def study(finished, tmp_path):
    return Study(shutil.copytree(finished.root, tmp_path / "study"))
