"""`python -m tests.support.small_study DIR`: a few shipped items on SmolLM2-135M, bound and locked."""

import shutil
import sys
from pathlib import Path

from pibench.stages.bind import bind
from pibench.stages.lock import lock
from pibench.study import Study
from tests.support.studies import ROOT, copy_shipped_study, edit_json

ARMS = ("135m-base", "135m-final")


def small_study(folder, items_per_task=2):
    copy_shipped_study(folder, items_per_task)
    shutil.copytree(ROOT / "data/adapters/135m-final", folder / "data/adapters/135m-final")
    shutil.copytree(ROOT / "lock", folder / "lock", ignore=shutil.ignore_patterns("study.json"))
    edit_json(
        folder / "configs/protocol.json",
        lambda protocol: protocol.update(arms=[arm for arm in protocol["arms"] if arm["name"] in ARMS]),
    )
    edit_json(
        folder / "configs/analysis_plan.json",
        lambda plan: plan.update(
            comparisons=[one for one in plan["comparisons"] if (one["baseline"], one["candidate"]) == ARMS]
        ),
    )
    study = Study(folder)
    bind(study)
    lock(study)
    return study


if __name__ == "__main__":
    small_study(Path(sys.argv[1]))
