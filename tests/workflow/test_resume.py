from collections import Counter
from itertools import count

import pytest

from pibench.engine.jobs import Tuning
from pibench.stages.infer import infer
from pibench.stages.score import score
from tests.support.studies import ScriptedModel, scripted_study


def ideal(arm, item, output):
    return output


def science(study):
    records = {record.request: record.science() for record in study.records.read()}
    steps = Counter((one.arm, one.item, one.number, one.node, repr(one.detail)) for one in study.steps.read())
    return records, steps, [one.verdict for one in score(study).attempts]


def test_a_workflow_interrupted_midway_ends_with_the_same_records_and_steps(tmp_path):
    whole, broken = (scripted_study(tmp_path / name, items_per_task=1) for name in ("whole", "broken"))
    uninterrupted = ScriptedModel(whole, ideal)
    infer(whole, Tuning(), uninterrupted)
    plans = count()

    def dies_at_the_second_plan(arm, item, output):
        if item.kind == "workflow" and "hypothesis" in output and next(plans):
            raise KeyboardInterrupt
        return output

    first, second = ScriptedModel(broken, dies_at_the_second_plan), ScriptedModel(broken, ideal)
    with pytest.raises(KeyboardInterrupt):
        infer(broken, Tuning(), first)
    reached = {step.node for step in broken.steps.read()}
    assert "gather_evidence" in reached and "deliver" not in reached
    infer(broken, Tuning(), second)
    assert science(broken) == science(whole)
    assert Counter(first.asked + second.asked) == Counter(uninterrupted.asked)
