import json
import re
from pathlib import Path

from pibench.banks import bank_problems
from pibench.tasks import KINDS
from tests.support.banks import study_of


def test_the_manual_has_a_sound_example_of_every_kind_that_it_scores(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "tasks.md").read_text(encoding="utf-8")
    examples = [json.loads(block) for block in re.findall(r"```json\n(.*?)```", page, re.DOTALL)]
    assert {example["kind"] for example in examples} == KINDS.keys() - {"workflow", "custom", "diagram"}
    assert bank_problems(study_of(tmp_path, examples)) == []
