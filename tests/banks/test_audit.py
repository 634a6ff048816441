import json

import attrs
import pytest

import scoring
from pibench import storage
from pibench.banks import audit
from pibench.banks.audit import validate_scorers
from pibench.tasks.item import Verdict
from pibench.tasks.single_turn import SingleTurnItem
from scoring import answers, citations, evidence_cards, references, tool_calls
from scoring.short_answers import AnswerScore
from tests.support.banks import LINES, line, study_of


@pytest.fixture
def study(tmp_path):
    return study_of(tmp_path, [line("text")])


def test_a_bank_of_one_item_still_gets_the_full_number_of_distinct_checks(study, monkeypatch):
    played, score = [], SingleTurnItem.score

    def spy(item, trail):
        played.append((item.id, trail.replies[0].text))
        return score(item, trail)

    monkeypatch.setattr(SingleTurnItem, "score", spy)
    result = validate_scorers(study)
    assert result.failures == ()
    assert len(played) == len(set(played)) == result.checks == result.passed >= 3696
    assert sum(sum(counts.values()) for counts in result.by_kind.values()) == result.checks


def test_the_result_has_the_same_bytes_whatever_the_folder_or_line_order(tmp_path):
    first = validate_scorers(study_of(tmp_path / "a", map(line, LINES)))
    second = validate_scorers(study_of(tmp_path / "b", map(line, reversed(LINES))))
    assert first.failed == 0
    assert storage.json_bytes(first) == storage.json_bytes(second)


def test_a_large_bank_has_every_reference_checked_and_a_sample_probed(tmp_path):
    result = validate_scorers(study_of(tmp_path, (line("text", id=str(n)) for n in range(3000))))
    synthetic = audit.MIN_SYNTHETIC_ROUNDS
    assert result.by_kind["text"]["reference"] == 3000 + synthetic
    assert result.by_kind["text"]["empty"] == audit.MAX_PROBED_ITEMS + synthetic


def test_an_item_that_is_wrong_as_written_is_not_blamed_on_its_scorer(tmp_path):
    assert validate_scorers(study_of(tmp_path, [line("json", reference={"$one_of": []})])).failed == 0


def always(value):
    return lambda item, trail: Verdict("answered", dict.fromkeys(item.score_names, value), "sabotaged")


def calls_as_a_set(output, tools, reference, honest=scoring.score_tool_calls):
    try:
        calls = scoring.parse_answer(output)["tool_calls"]
    except (scoring.AnswerError, KeyError, TypeError):
        return honest(output, tools, reference)
    score = honest(output, tools, reference)
    unique = list({json.dumps(call): call for call in calls}.values())
    lenient = honest(json.dumps({"tool_calls": unique}), tools, reference)
    return attrs.evolve(score, correct=score.correct or lenient.correct)


def first_fit(calls, reference):
    left = [wanted["arguments"] for wanted in reference]
    for call in calls:
        fitting = [wanted for wanted in left if not references.difference(call["arguments"], wanted)]
        if not fitting:
            return "no match"
        left.remove(fitting[0])
    return None


def clamped(source, quote, start, end, honest=citations.check_span):
    return honest(source, quote, start, min(end, len(source)) if type(end) is int else end)


def numbers_as_floats(value):
    return float(value) if isinstance(value, int) else value


SABOTAGE = {
    "always right": (SingleTurnItem, "score", always(1.0), "empty"),
    "always wrong": (SingleTurnItem, "score", always(0.0), "reference"),
    "crashes": (scoring, "score_json", lambda output, reference: 1 / 0, "reference"),
    "substring numbers": (evidence_cards, "quantity_in", str.__contains__, "quote has a digit in front"),
    "calls as a set": (scoring, "score_tool_calls", calls_as_a_set, "repeated call"),
    "first fit": (tool_calls, "_argument_difference", first_fit, "calls reordered"),
    "arguments ignored": (tool_calls, "difference", lambda *_: None, "number off by one"),
    "clamped spans": (citations, "check_span", clamped, "end past the source"),
    "any place": (citations, "place_error", lambda *_: None, "another occurrence"),
    "true is one": (references, "comparable", numbers_as_floats, "truth as number"),
    "lenient JSON": (answers, "_DECODER", json.JSONDecoder(), "duplicate key"),
    "thinking kept": (answers, "_after_thinking", lambda text: text, "unfinished thinking"),
}


@pytest.mark.parametrize("sabotage", SABOTAGE)
def test_a_sabotaged_scorer_fails_the_audit(study, monkeypatch, sabotage):
    owner, name, replacement, caught_by = SABOTAGE[sabotage]
    monkeypatch.setattr(owner, name, replacement)
    # The rounds that every study gets must be enough, without those that top up a small bank.
    monkeypatch.setattr(audit, "MIN_CHECKS", 0)
    result = validate_scorers(study)
    assert result.failed == result.checks - result.passed > 0
    assert caught_by in {failure.probe for failure in result.failures}


def lenient(correct):
    return lambda output, reference, *_: AnswerScore(
        valid=True, correct=correct(output, reference), reason=""
    )


@pytest.mark.parametrize(
    ("kind", "reference", "sabotaged", "caught_by"),
    [
        ("exact", "5", lambda output, accepted: accepted[0] in output, "within a sentence"),
        ("contains", "5", lambda output, accepted: accepted[0] in output, "digit in front"),
        ("numeric", "5", lambda output, reference: reference in output, "other sign"),
        ("choice", "B", lambda output, _: "B" in output, "letters inside words"),
    ],
)
def test_the_audit_covers_each_short_kind_that_a_study_uses(
    tmp_path, monkeypatch, kind, reference, sabotaged, caught_by
):
    monkeypatch.setattr(audit, "MIN_CHECKS", 0)
    study = study_of(tmp_path, [{"kind": kind, "id": "q", "prompt": "?", "reference": reference}])
    result = validate_scorers(study)
    assert result.failures == ()
    assert result.by_kind[kind]["reference"] == 1 + audit.MIN_SYNTHETIC_ROUNDS
    monkeypatch.setattr(scoring, f"score_{kind}", lenient(sabotaged))
    assert caught_by in {failure.probe for failure in validate_scorers(study).failures}
