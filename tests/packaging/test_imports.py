"""What import-linter cannot see: whether an import inside a function stays there."""

import subprocess
import sys

import pytest

from tools.install import ROOT

MODEL_LIBRARIES = {"torch", "transformers", "peft", "numba"}


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    log = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}


def test_help_imports_no_heavy_library():
    imported = imported_by("-m", "pibench", "--help")
    assert "click" in imported
    assert imported.isdisjoint(MODEL_LIBRARIES | {"scipy", "matplotlib", "pint"})


def test_the_stages_after_inference_import_no_model_library():
    stages = (f"pibench.stages.{name}" for name in ("score", "analysis", "review", "report", "check"))
    imported = imported_by("-c", f"import scoring, pibench.stats, pibench.environment, {', '.join(stages)}")
    assert "cattrs" in imported
    assert imported.isdisjoint(MODEL_LIBRARIES)


@pytest.mark.parametrize("module", ["run", "tools.container", "tools.locks"])
def test_what_runs_before_the_installation_needs_the_standard_library_alone(module):
    assert module.partition(".")[0] in imported_by("-S", "-c", f"import {module}")
