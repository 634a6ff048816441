import json

import pytest

from pibench.errors import BadInput
from pibench.stages.diagrams.files import File
from pibench.stages.diagrams.questions import read_questions


def counted(nodes):
    entry = {"id": 1, "en": {"question": "Last?", "choice": ["Mix", "Fire"], "answer": "B", "nodes": nodes}}
    [question] = read_questions(File("qa.json", 100, json.dumps(entry).encode))
    return question.versions["en"].counts["nodes"]


@pytest.mark.parametrize(("written", "meant"), [(8, 8), (8.0, 8), ("8", 8), (0, 0), ("", None), (None, None)])
def test_a_count_is_read_as_a_table_exports_it(written, meant):
    assert repr(counted(written)) == repr(meant)


@pytest.mark.parametrize("written", [-1, 8.5, True, False, "many", [8]])
def test_anything_else_is_not_a_count(written):
    with pytest.raises(BadInput, match=r"en\.nodes: expected a whole number"):
        counted(written)
