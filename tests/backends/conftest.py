import json
import shutil

import pytest

from pibench.stages.diagrams.order import DEFAULT_MODEL, DEFAULT_REVISION
from pibench.study import model_files
from tests.support.server import server  # noqa: F401
from tests.support.studies import ROOT


@pytest.fixture(scope="session")
def smolvlm(tmp_path_factory):
    """The real model, told not to cut an image into 17 tiles, so that it sees one in under a second."""
    cached = model_files.locate(
        ROOT, model_files.bind(ROOT, DEFAULT_MODEL, DEFAULT_REVISION, "model"), "model"
    )
    folder = shutil.copytree(
        cached, tmp_path_factory.mktemp("smolvlm") / "model", ignore=shutil.ignore_patterns("*.safetensors")
    )
    (folder / "model.safetensors").symlink_to(cached / "model.safetensors")
    path = folder / "preprocessor_config.json"
    config = json.loads(path.read_text()) | {"do_image_splitting": False}
    path.unlink()
    path.write_text(json.dumps(config))
    return folder
