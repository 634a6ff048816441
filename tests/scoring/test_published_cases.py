import json

import scoring


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def parsed(output):
    try:
        return {"value": scoring.parse_answer(output)}
    except scoring.AnswerError as error:
        return {"error": error.reason}


def cited(output, source, reference):
    score = scoring.score_citation(output, source, **reference)
    return {"verbatim": score.verbatim, "span_valid": score.span_valid, "located": score.located}


SCORERS = {
    "json_answer": parsed,
    "tool_call": lambda **given: {"correct": scoring.score_tool_calls(**given).correct},
    "citation": cited,
    "quantity": lambda **given: {"present": scoring.quantity_in(**given)},
    "choice": lambda **given: {"letter": scoring.extract_choice(**given)},
}


def test_every_labelled_case_gets_its_verdict(shared):
    cases = read(shared / "cases" / "scoring.jsonl")
    found = {case["id"]: SCORERS[case["kind"]](**case["input"]) for case in cases}
    assert cases
    assert found == {case["id"]: case["expect"] for case in cases}


def test_the_parser_agrees_with_json_test_suite_except_on_duplicate_keys(shared):
    cases = read(shared / "data" / "json-test-suite" / "cases.jsonl")
    results = [(case, parsed(case["text"])) for case in cases]
    assert {case["name"]: got for case, got in results if case["accept"] != ("value" in got)} == {
        "y_object_duplicated_key.json": {"error": "duplicate_key"},
        "y_object_duplicated_key_and_value.json": {"error": "duplicate_key"},
    }
    assert all(got["value"] == json.loads(case["text"]) for case, got in results if "value" in got)
