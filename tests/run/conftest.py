from pathlib import Path

import pytest

from pibench.banks import audit
from pibench.stages.infer import infer
from pibench.stages.run import steps
from tests.support.runs import Desk


@pytest.fixture
def desk(tmp_path, monkeypatch, pibench):
    """A user's folder, which is the current one, with a scripted model in place of an engine."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(audit, "MIN_CHECKS", 0)
    monkeypatch.setattr(audit, "MIN_SYNTHETIC_ROUNDS", 0)
    desk = Desk(Path(), pibench)
    monkeypatch.setattr(steps, "infer", lambda study, tuning: infer(study, tuning, desk.model_for(study)))
    return desk
