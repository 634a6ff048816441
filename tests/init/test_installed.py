"""From a built wheel to a checked report, outside the checkout, with the real installer."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.models import save_adapter
from tools.install import ROOT

pytestmark = pytest.mark.skipif("PIBENCH_BUILT_ON" in os.environ, reason="the image installs nothing")


def call(*command, cwd, **variables):
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_study_made_by_an_installed_wheel_runs_on_its_own(tiny_model, tmp_path):
    pytest.importorskip("hatchling", reason="run the tests with nox")
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist", cwd=ROOT)
    [built], site = tmp_path.glob("dist/*.whl"), tmp_path / "site"
    call(sys.executable, "-m", "uv", "pip", "install", "--no-deps", "--target", site, built, cwd=tmp_path)
    adapter = save_adapter(tmp_path / "tuned", tiny_model)

    def installed(*arguments):
        return call(sys.executable, *arguments, cwd=tmp_path, PYTHONPATH=str(site))

    assert Path(installed("-c", "import pibench; print(pibench.__file__)")).is_relative_to(site)
    installed("-m", "pibench", "init", "made", "--model", tiny_model, "--adapter", adapter)
    # Nothing that made the study is left, and it has moved.
    study = (tmp_path / "made").rename(tmp_path / "a study, moved")
    for folder in (site, adapter, built.parent):
        shutil.rmtree(folder)

    def session(*arguments):
        return call(sys.executable, "run.py", *arguments, cwd=study)

    session("-s", "pibench", "--", "bind")
    session("-s", "pibench", "--", "lock")
    report = Path(session().splitlines()[-1])
    assert report.is_relative_to(study / "reports")
    assert "Intact" in session("-s", "pibench", "--", "check", report.parent if report.is_file() else report)
    assert not (study / ".nox/cpu/bin/pytest").exists()

    # The pibench that a study carries makes the same wheel again.
    session("-s", "pibench", "--", "init", tmp_path / "next")
    assert (tmp_path / "next/lock/pibench.txt").read_text() == (study / "lock/pibench.txt").read_text()

    [wheel] = study.glob("lock/*.whl")
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("pibench/smuggled.py", "")
    changed = subprocess.run([sys.executable, "run.py"], cwd=study, capture_output=True, text=True)
    assert changed.returncode == 1
    assert "hash mismatch" in changed.stderr.lower()
    shutil.rmtree(study / ".nox")
