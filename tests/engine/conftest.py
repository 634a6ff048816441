import pytest

from tests.support.models import save_adapter, save_model


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def lora(tmp_path_factory, llama):
    return save_adapter(tmp_path_factory.mktemp("lora"), llama)
