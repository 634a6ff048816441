"""Figures that other tools have shown in a misleading way."""

import csv
import json

import pytest
import yaml

from pibench.stages.rag.metrics import METRICS
from tests.faults.commands import ROW, SCENARIO


def test_every_judge_metric_counts_sentences_that_end_without_an_ascii_full_stop(user):
    folder = user.folder("desk")
    (folder / "scenario.yaml").write_text(yaml.safe_dump(SCENARIO | {"metrics": list(METRICS)}))
    user.result(folder, "rag")
    [path] = folder.glob("runs/2*/scores.csv")
    [row] = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
    scores = {name: float(row[name]) for name in METRICS}
    wanted = {"faithfulness": 1 / 3, "context_recall": 0.5, "context_precision": 0.5}
    assert {name: scores[name] for name in wanted} == pytest.approx(wanted)
    assert (row["answer"], scores["factual_correctness"]) == (ROW["answer"], 0.4)


def test_arms_that_never_disagree_are_not_shown_as_certainly_equal(pibench, tmp_path):
    path = tmp_path / "ties.csv"
    path.write_text("item,arm,value\n" + "".join(f"{n},{arm},1\n" for n in range(200) for arm in "ab"))
    command = ("compare", path, "--baseline", "a", "--candidate", "b")
    found = json.loads(pibench(*command, "--json")[1])
    assert (found["mcnemar_p"], found["wins"], found["losses"]) == (1, 0, 0)
    assert found["interval"][0] < 0 < found["interval"][1]
    assert "too narrow to rely on" in pibench(*command)[1]
