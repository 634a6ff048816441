import json

import pytest

import pibench as api
from pibench.errors import BadInput
from tests.support.runs import only_the_base_errs, snapshot
from tests.support.studies import finished_study

HOSTILE = "no\x1b[2J\x1b]0;title\x07\rx\x9b\u202e\nWIN 99"


def test_diff_shows_both_answers_and_keeps_control_characters_as_text(desk):
    desk.script = lambda arm, item, ideal: (
        HOSTILE if (arm, item.id) == ("tuned", "1") else only_the_base_errs(arm, item, ideal)
    )
    desk.run()
    before = snapshot(desk.out)
    status, printed = desk.pibench("diff", "--study", desk.out)
    assert status == 0 and all(line.isprintable() for line in printed.split("\n"))
    assert 'tuned scores 0: does not contain "1"' in printed
    assert "\n    | no\\x1b[2J\\x1b]0;title\\x07\\rx\\x9b\\u202e\n    | WIN 99" in printed
    assert "    | I do not know." in printed and "2 more of the wins" in printed
    assert printed.endswith("tuned against base on correct: wins 22, losses 1, ties 1\n")
    assert desk.pibench("diff", "--study", desk.out, "--only", "wins", "--full")[1].count("WIN ") == 22
    found = json.loads(desk.pibench("diff", "--study", f"{desk.report()}.zip", "--json")[1])
    assert found["losses"][0]["candidate"]["text"] == HOSTILE
    assert len(api.diff(desk.report(), baseline="tuned").losses) == 22
    assert snapshot(desk.out) == before


def test_a_diff_counts_as_seeing_results_and_names_the_choices(tmp_path):
    study = finished_study(tmp_path, items_per_task=1)
    for named in ({"candidate": "nobody"}, {"endpoint": "nothing"}):
        with pytest.raises(BadInput, match="Choose from"):
            api.diff(tmp_path, **named)
    assert study.events.read()[-1].kind != "compared"
    assert api.diff(tmp_path).endpoint in study.plan.confirmatory
    assert study.events.read()[-1].kind == "compared"
