import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pibench.environment import pinned_version, read_pins
from tools import locks
from tools.install import LOCKS, ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
ASKED = {
    "cpu.txt": PROJECT["project"]["dependencies"],
    "cuda.txt": PROJECT["project"]["dependencies"],
    "tools.txt": PROJECT["dependency-groups"]["tools"] + PROJECT["build-system"]["requires"],
    "addons.txt": PROJECT["dependency-groups"]["addons"] + PROJECT["dependency-groups"]["tools"],
    "sessions.txt": PROJECT["dependency-groups"]["sessions"],
    "installer.txt": PROJECT["dependency-groups"]["installer"],
}
CHECKSUMS = (LOCKS / "torch-cpu.sha256").read_text()


def versions(lock, name):
    return [pinned_version(pin) for pin in read_pins(LOCKS / lock) if pin.name == canonicalize_name(name)]


@pytest.mark.parametrize("lock", ASKED)
def test_the_lock_satisfies_pyproject(lock):
    pins = read_pins(LOCKS / lock)
    for asked in map(Requirement, ASKED[lock]):
        pinned = [pinned_version(pin) for pin in pins if pin.name == canonicalize_name(asked.name)]
        assert pinned and all(version in asked.specifier for version in pinned), f"{asked}: run nox -s lock"


@pytest.mark.parametrize("lock", ASKED)
def test_a_lock_holds_hashed_pins_and_no_address_or_path(lock):
    text = (LOCKS / lock).read_text()
    assert "/" not in text
    assert text == locks.HEADER + "".join(locks.entries(text))
    assert all(re.search(r"--hash=sha256:[0-9a-f]{64}\n$", entry) for entry in locks.entries(text))


def test_the_cpu_lock_is_the_cuda_lock_without_gpu_libraries():
    cpu = (LOCKS / "cpu.txt").read_text()
    assert cpu == locks.for_cpu((LOCKS / "cuda.txt").read_text(), CHECKSUMS)
    assert "nvidia" not in cpu
    [version] = versions("cuda.txt", "torch")
    assert list(map(str, versions("cpu.txt", "torch"))) == [f"{version}", f"{version}+cpu"]


def test_the_tests_get_the_triton_that_a_gpu_gets():
    assert (LOCKS / "triton.txt").read_text() == locks.only_triton((LOCKS / "cuda.txt").read_text())
    assert versions("triton.txt", "triton") == versions("cuda.txt", "triton") != []


def test_a_torch_whose_cpu_wheels_are_unknown_is_not_locked():
    with pytest.raises(SystemExit, match=r"no wheel of torch 9\.0\+cpu"):
        locks.for_cpu("torch==9.0 \\\n    --hash=sha256:00\n", CHECKSUMS)
