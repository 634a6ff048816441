import pytest

from scoring import AnswerError, parse_answer, score_json, strip_markers


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ('<think>{"n": 4}?</think>\n```json\n{"n": 6}\n```<|im_end|>', {"n": 6}),
        ('Maybe {"n": 4}.\n</think>\n{"n": 6}', {"n": 6}),
        ('{"n": 4}? No.\n</think>\n{"n": 6}', {"n": 6}),
        ('<think>a</think>{"tag": "</think>"}', {"tag": "</think>"}),
        ('{"tag": "\\"</think>"}', {"tag": '"</think>'}),
        ('```json\n["</think>", "<think>"]\n```', ["</think>", "<think>"]),
        ('{"code": "```json\\n1\\n```"}', {"code": "```json\n1\n```"}),
        ('```\n"```"\n```', "```"),
        ("```json[1]```", [1]),
        ("```true```", True),
        ('"<eos>"<end_of_turn>\n<eos>', "<eos>"),
        ("null", None),
        ("9007199254740993", 9007199254740993),
    ],
)
def test_only_the_wrappers_are_removed(output, value):
    assert parse_answer(output) == value


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ('<think>so {"n": 6}', "unfinished_thinking"),
        ("<think>done</think> <|im_end|>", "empty"),
        ("\u3000", "empty"),
        ("```json\n```", "empty"),
        ('{"a": {"id": 1, "\\u0069d": 2}}', "duplicate_key"),
        ('{"a": "</think>", "a": 1}', "duplicate_key"),
        ('{"a": "</think> 5', "not_json"),
        ("<think>a</think><think>b</think>1", "not_json"),
        ("```json\n1", "not_json"),
        ("Sure:\n```json\n1\n```", "not_json"),
        ("1<|im_end|>2", "not_json"),
        ("[1,]", "not_json"),
        ("-Infinity", "not_json"),
        ("1e999", "not_json"),
        ("[" * 101 + "]" * 101, "not_json"),
    ],
)
def test_nothing_is_repaired(output, reason):
    with pytest.raises(AnswerError) as caught:
        parse_answer(output)
    assert caught.value.reason == reason


def test_nesting_up_to_the_limit_is_read():
    assert parse_answer("[" * 100 + "]" * 100)


def test_a_pair_of_tags_inside_prose_is_not_thinking():
    assert strip_markers("Wrap it in <think> and </think>.") == "Wrap it in <think> and </think>."


@pytest.mark.parametrize(
    ("output", "coverage", "correct"),
    [
        ('{"b": {"c": [{"d": 2}]}, "a": 1.0}', 1, True),
        ('{"a": true, "b": {"c": [{"d": 2}]}}', 1, False),
        ('{"a": 1, "b": {"c": [{"d": 2}]}, "e": 0}', 1, False),
        ('{"a": 1, "b": {"c": []}}', 3 / 4, False),
        ('{"a": 0}', 1 / 4, False),
        ("[]", 0, False),
    ],
)
def test_coverage_counts_fields_and_correct_needs_their_values(output, coverage, correct):
    score = score_json(output, {"a": 1, "b": {"c": [{"d": 2}]}})
    assert (score.valid, score.coverage, score.correct) == (True, coverage, correct)


def test_numbers_are_compared_by_their_decimal_value():
    assert score_json("1e23", 10**23).correct
    assert not score_json("9007199254740992", 9007199254740993).correct
