"""The shipped report, on the real models: no change of numerics, prompts or scorers lands unnoticed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pibench import digests
from pibench.study import Study
from tests.support.studies import ROOT

REFERENCE = ROOT / "reports/reference"


def test_the_reference_report_is_of_the_study_as_it_stands():
    shipped, reported = Study(ROOT), Study(REFERENCE / "study")
    assert shipped.require_locked().files == reported.lock().files
    assert shipped.bindings() == reported.bindings()


def test_the_reviewers_guide_runs_as_written_on_the_reference_report(tmp_path):
    shutil.make_archive(tmp_path / "report", "zip", REFERENCE)
    commands = re.findall(
        r"```sh\n(.*?)\n```", (ROOT / "docs/reviewer.md").read_text(encoding="utf-8"), re.DOTALL
    )
    settings = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SEAL": digests.of_file(REFERENCE / "manifest.json"),
    }
    for command, verdict in zip(commands, ["That is the published seal", "Identical", "Passed"], strict=True):
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=settings, capture_output=True, text=True)
        assert (done.returncode, verdict in done.stdout) == (0, True), done.stdout + done.stderr
