import hashlib
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tools import install

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a separate CPU build")


@pytest.fixture
def programs(tmp_path):
    """An empty environment with the real uv in it."""
    uv = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    if uv is None:
        pytest.skip("needs uv: run the tests with nox")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (tmp_path / "env/bin/uv").symlink_to(uv)
    return tmp_path / "env/bin"


def wheel(folder, tag="py3-none-any"):
    folder.mkdir(exist_ok=True)
    path = folder / f"torch-1.0+cpu-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        info = "torch-1.0+cpu.dist-info"
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: torch\nVersion: 1.0+cpu\n")
        archive.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr(f"{info}/RECORD", "")
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def sync(tmp_path, programs, monkeypatch):
    """Install a lock with no index, where a page on disk stands for PyTorch's site."""
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_NO_CACHE", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "at-hand"))
    monkeypatch.setattr(install, "TORCH_CPU_WHEELS", (tmp_path / "site").as_uri())

    def sync(digest):
        (tmp_path / "cpu.txt").write_text(f"torch==1.0+cpu --hash=sha256:{digest}\n")
        install.sync(programs, [tmp_path / "cpu.txt"])
        return [path.name for path in programs.parent.glob("lib/*/site-packages/*.dist-info")]

    return sync


@linux_only
def test_pytorchs_site_is_not_asked_for_a_wheel_that_is_at_hand(tmp_path, sync):
    # The site does not exist here, which fails any installation that names it.
    assert sync(wheel(tmp_path / "at-hand")) == ["torch-1.0+cpu.dist-info"]


@linux_only
def test_pytorchs_site_serves_when_the_wheel_at_hand_is_for_another_python(tmp_path, sync):
    wheel(tmp_path / "at-hand", "cp39-cp39-manylinux_2_28_x86_64")
    assert sync(wheel(tmp_path / "site")) == ["torch-1.0+cpu.dist-info"]


@linux_only
def test_a_wheel_with_another_hash_is_refused(tmp_path, sync, capfd):
    wheel(tmp_path / "at-hand")
    with pytest.raises(SystemExit, match="Could not install"):
        sync("0" * 64)
    assert "hash mismatch" in capfd.readouterr().err.lower()


def test_a_step_is_taken_again_only_when_its_input_changed(tmp_path):
    lock, taken = tmp_path / "lock.txt", []
    for text in ("one", "one", "two", "two"):
        lock.write_text(text)
        install.once(tmp_path / "env/stamp", [lock], lambda: taken.append(lock.read_text()))
    assert taken == ["one", "two"]


def test_a_failed_step_leaves_no_version_marked_as_installed(tmp_path):
    lock, stamp, taken = tmp_path / "lock.txt", tmp_path / "env/stamp", []
    lock.write_text("one")
    install.once(stamp, [lock], lambda: taken.append(1))
    lock.write_text("two")
    with pytest.raises(SystemExit):
        install.once(stamp, [lock], sys.exit)
    lock.write_text("one")
    install.once(stamp, [lock], lambda: taken.append(2))
    assert taken == [1, 2]


def test_an_unknown_variant_is_refused(monkeypatch):
    monkeypatch.setenv("PIBENCH_VARIANT", "gpu")
    with pytest.raises(SystemExit, match="cpu or cuda, found 'gpu'"):
        install.environment()
