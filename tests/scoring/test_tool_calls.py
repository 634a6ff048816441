import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import permutations

import pytest

from scoring import schema_error, schemas, score_tool_calls

PROPERTIES = {"n": {"type": "integer"}, "x": {"type": "number"}, "gas": {"type": "object"}}
TOOLS = [{"name": "f", "parameters": {"type": "object", "properties": PROPERTIES}}]


def score(made, wanted):
    calls, reference = ([{"name": "f", "arguments": one} for one in some] for some in (made, wanted))
    return score_tool_calls(json.dumps({"tool_calls": calls}), TOOLS, reference)


@pytest.mark.parametrize("arguments", [{"n": 1.0}, {"n": True}, {"n": "1"}, {"n": 1, "room": 2}])
def test_types_and_unknown_arguments_are_checked_strictly(arguments):
    found = score([arguments], [{"n": 1}])
    assert (found.valid, found.schema, found.names, found.correct) == (True, False, True, False)


def test_a_whole_number_is_a_number():
    assert score([{"x": 3}], [{"x": 3.0}]).correct


def test_overlapping_references_are_matched_in_every_order():
    wanted = [{"n": {"$one_of": [1, 2, 3]}}, {"n": {"$one_of": [1, 2]}}, {"n": 1}]
    for order in permutations([1, 2, 3]):
        assert score([{"n": n} for n in order], wanted).correct
    for order in permutations([1, 3, 3]):
        assert not score([{"n": n} for n in order], wanted).correct


@pytest.mark.parametrize("made", [[1], [1, 1], [1, 2, 2], []])
def test_extra_repeated_and_missing_calls_fail(made):
    assert not score([{"n": n} for n in made], [{"n": 1}, {"n": 2}]).correct


@pytest.mark.parametrize(
    ("gas", "correct"),
    [
        ({"name": "Ar"}, True),
        ({"name": "argon", "bar": 1}, True),
        ({"name": "Ar", "bar": 2}, False),
        ({}, False),
    ],
)
def test_choices_and_omissions_work_inside_objects(gas, correct):
    wanted = {"name": {"$one_of": ["argon", "Ar"]}, "bar": {"$one_of": [1], "$optional": True}}
    assert score([{"gas": gas}], [{"gas": wanted}]).correct is correct


def test_the_reason_names_the_argument_and_both_values():
    assert score([{"n": 1}, {"n": 3}], [{"n": 1}, {"n": 2}]).reason == "f.n: expected 2, found 3"


def test_a_remote_schema_is_never_fetched():
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        schema = {"items": {"$ref": f"http://127.0.0.1:{server.server_port}/schema.json"}}
        error, problem = schema_error([1], schema), schemas.schema_problem(schema)
        server.shutdown()
    assert requests == []
    assert "nothing is fetched" in error
    assert "never fetched" in problem


def test_local_references_are_followed_and_stay_strict():
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": ["array", "integer"],
        "items": {"$ref": "#"},
    }
    assert schemas.schema_problem(schema) is None
    assert schema_error([[1]], schema) is None
    assert schema_error([[1.0]], schema)


def test_an_endless_schema_is_an_error_and_no_crash():
    assert "without end" in schema_error(1, {"$ref": "#"})


def test_a_pattern_that_backtracks_is_stopped(monkeypatch):
    monkeypatch.setattr(schemas, "PATTERN_SECONDS", 0.05)
    assert "too long" in schema_error("a" * 200 + "!", {"pattern": "^(a|aa)+$"})


def test_multiples_are_decimal():
    assert schema_error(0.07, {"multipleOf": 0.01}) is None
    assert schema_error(0.075, {"multipleOf": 0.01})


def test_unique_items_is_linear():
    many = [{"n": n} for n in range(60_000)]
    assert schema_error(many, {"uniqueItems": True}) is None
    assert schema_error([{"n": 1}, {"n": 1.0}], {"uniqueItems": True})
