"""The real image under a real engine. The first build takes minutes; later ones use its layers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.small_study import small_study
from tools import container
from tools.install import ROOT

# Under root, the files go to a user who exists neither on the host nor in the image.
USER = os.getuid() or 54321

PROBE = """
import getpass, json, os, shutil, socket
print(json.dumps({
    "uid": os.getuid(),
    "name": getpass.getuser(),
    "interfaces": [name for _, name in socket.if_nameindex()],
    "read_only": [bool(os.statvfs(path).f_flag & os.ST_RDONLY) for path in ("/", "/models")],
    "compilers": [name for name in "cc gcc g++ c++ clang nvcc rustc as ld".split() if shutil.which(name)],
    "variables": list(os.environ),
    "files": os.listdir("/opt/pibench"),
}))
"""


def give_to_user(folder):
    if os.getuid() == 0:
        for path in (folder, *folder.rglob("*")):
            os.chown(path, USER, USER)
    return folder


def session(*arguments, cwd=ROOT):
    command = [sys.executable, "-m", "nox", "-f", ROOT / "noxfile.py", "-s", "container", "--", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def image():
    try:
        engine = container.find_engine()
        container.image_id(engine, container.base_image())
    except container.ContainerError as error:
        (pytest.fail if os.getenv("CI") else pytest.skip)(str(error))
    return container.Image(engine, container.image_id(engine, container.build(engine)))


@pytest.fixture(scope="module")
def study(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("container") / "a study, small"
    small_study(folder)
    with pytest.MonkeyPatch.context() as patch:
        # An empty model cache, so that the fetch has to fill it.
        patch.setenv("HF_HUB_CACHE", str(give_to_user(tmp_path_factory.mktemp("models"))))
        yield give_to_user(folder)


@pytest.fixture(scope="module")
def report(image, study):
    done = session("--image", image.id, "--study", study.name, cwd=study.parent)
    assert done.returncode == 0, done.stdout + done.stderr
    path = Path(done.stdout.splitlines()[-1])
    assert "Installing" not in done.stderr
    return path.parent if path.is_file() else path


def test_the_steps_run_confined_as_the_hosts_user(image, tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "not-a-real-token")
    image.offline(give_to_user(tmp_path), [], ["python", "-c", PROBE])
    seen = json.loads(capfd.readouterr().out)
    assert seen["uid"] == USER != 0
    assert seen["name"] == "pibench"
    assert seen["interfaces"] == ["lo"]
    assert seen["read_only"] == [True, True]
    assert seen["compilers"] == []
    assert not {"HF_TOKEN", "PIP_FIND_LINKS", "PIP_CERT"} & set(seen["variables"])
    assert "noxfile.py" in seen["files"]
    assert not {".git", ".ci", "runs", "audits"} & set(seen["files"])


def test_the_images_own_user_is_not_root(image):
    command = [image.engine, "run", "--rm", "--network=none", image.id, "id", "-u"]
    assert subprocess.check_output(command) == b"1000\n"


def test_the_three_steps_leave_a_report_that_the_user_owns(study, report):
    assert report.is_relative_to(study / "reports")
    assert (report / "index.html").is_file()
    assert {path.stat().st_uid for path in study.rglob("*")} == {USER}


def test_the_report_records_the_image_and_its_base(image, report):
    page = (report / "index.html").read_text(encoding="utf-8")
    assert image.id in page
    assert container.base_image() in page


def test_a_reviewer_checks_the_archive_in_the_container(image, report):
    [archive] = (path for path in report.parent.iterdir() if path.is_file() and report.name in path.name)
    check = ("--image", image.id, "check", archive.name)
    intact = session(*check, cwd=archive.parent)
    assert intact.returncode == 0, intact.stdout + intact.stderr
    assert "Intact" in intact.stdout
    other_seal = session(*check, "--digest", "0" * 64, cwd=archive.parent)
    assert other_seal.returncode == 1
    assert "Changed" in other_seal.stdout


def test_a_reviewer_replicates_the_report_in_the_container(image, report, tmp_path):
    done = session("--image", image.id, "replicate", report, cwd=give_to_user(tmp_path))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "identical" in done.stdout.lower()


def test_a_missing_engine_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = session()
    assert done.returncode == 1
    assert "podman is not installed and docker is not installed" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_missing_study_is_named_before_anything_is_built(tmp_path):
    done = session("--study", tmp_path / "absent")
    assert done.returncode == 2
    assert "absent does not exist" in done.stderr
