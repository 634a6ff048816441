import socket
import sys
from importlib import metadata
from pathlib import Path

import pytest

from pibench import environment
from pibench.errors import BadInput

CLICK = metadata.version("click")


def problems(folder, **locks):
    for name, text in locks.items():
        (folder / f"{name}.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return environment.version_problems(folder)


def test_the_description_names_versions_and_nothing_personal():
    described = environment.describe()
    assert described["numpy"] == metadata.version("numpy")
    assert described["cpu"] == environment.cpu() != ""
    assert socket.gethostname() not in " ".join(described.values()).split()
    assert not any(str(Path.home()) in value or sys.prefix in value for value in described.values())


def test_the_image_is_described_only_inside_one(monkeypatch):
    monkeypatch.delenv("PIBENCH_IMAGE", raising=False)
    monkeypatch.delenv("PIBENCH_BUILT_ON", raising=False)
    assert not [key for key in environment.describe() if key.startswith("container")]
    monkeypatch.setenv("PIBENCH_IMAGE", "sha256:abc")
    assert environment.describe()["container_image"] == "sha256:abc"


def test_a_study_without_a_dependency_lock_has_no_problems(tmp_path):
    assert problems(tmp_path) == problems(tmp_path / "absent") == []


def test_every_missing_or_different_package_is_listed(tmp_path):
    assert problems(tmp_path, cpu="click==0.1 \\\n    --hash=sha256:00\nnot-installed==2\n") == [
        f"changed: package click (cpu.txt expects 0.1, found {CLICK})",
        "missing: package not-installed (cpu.txt expects 2)",
    ]


def test_only_pins_for_this_platform_count(tmp_path):
    lock = f"click==0.1 ; sys_platform != '{sys.platform}'\nclick=={CLICK} ; sys_platform == '{sys.platform}'"
    assert problems(tmp_path, cpu=lock) == []
    assert len(problems(tmp_path, cpu=lock.replace("!=", "=="))) == 1


@pytest.mark.parametrize("installed, variant", [("2.13.0+cpu", "cpu"), ("2.13.0", "cuda")])
def test_either_variant_passes_and_neither_passes_for_the_other(tmp_path, monkeypatch, installed, variant):
    monkeypatch.setattr(metadata, "version", lambda name: installed)
    locks = {"cpu": "torch==2.13.0+cpu", "cuda": "torch==2.13.0"}
    assert problems(tmp_path, **locks) == []
    (tmp_path / f"{variant}.txt").unlink()
    assert len(problems(tmp_path)) == 1


def test_a_lock_saved_on_windows_reads_the_same(tmp_path):
    lock = f"\ufeff# note\r\nClick=={CLICK} \\\r\n    --hash=sha256:00\r\n\r\nclick==0.1\r\n"
    assert problems(tmp_path, cpu=lock) == [f"changed: package click (cpu.txt expects 0.1, found {CLICK})"]


@pytest.mark.parametrize(
    "line",
    [
        "click>=8",
        "click==8.*",
        "click",
        "-e .",
        "click @ file:///x",
        "click==8 ; os_name ~= 'posix'",
        "click==8 ; " + "(" * 5000 + "os_name == 'posix'" + ")" * 5000,
    ],
    ids=lambda line: line[:30],
)
def test_a_line_that_is_no_pin_is_named(tmp_path, line):
    with pytest.raises(BadInput, match="line 2: expected name==version"):
        problems(tmp_path, cpu=f"click=={CLICK}\n{line}\n")


def test_a_lock_in_another_encoding_is_refused(tmp_path):
    with pytest.raises(BadInput, match="not UTF-8"):
        problems(tmp_path, cpu="click==1".encode("utf-16"))
