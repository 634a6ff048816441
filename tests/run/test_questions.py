import json

import pytest

from pibench.banks import clusters_of
from pibench.errors import BadInput
from pibench.stages.run.order import Order
from pibench.stages.run.questions import read_questions
from pibench.study.protocol import Task
from pibench.tables import write_table

TASK = Task(bank="data/questions.jsonl", max_new_tokens=64)
TEXT = "It held at 5 MPa, and broke at 5 MPa."
FAN = {"name": "fan", "parameters": {"type": "object", "properties": {"level": {"type": "integer"}}}}


@pytest.fixture
def read(tmp_path):
    def read(*rows, suffix=".csv", **options):
        rows = [{"question": f"Question {number}?"} | row for number, row in enumerate(rows)]
        write_table(
            path := tmp_path / f"questions{suffix}", list(rows[0]), [list(row.values()) for row in rows]
        )
        return read_questions(Order(path, model="m", adapters="a", out="o", **options), TASK)

    return read


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".json", ".jsonl"])
def test_answers_stay_text_in_every_format(read, suffix):
    answers = ["007", "NA", "1e5", "1/2", "=1+1", "東\u2028京"]
    questions = read(*({"answer": answer} for answer in answers), suffix=suffix)
    assert (questions.kind, [item.reference for item in questions.items]) == ("contains", answers)


@pytest.mark.parametrize(
    ("row", "score", "kind", "ideal"),
    [
        ({"answer": '["eight", "8"]'}, "exact", "exact", "eight"),
        ({"answer": "2,5", "unit": "MPa", "tolerance": "0,1"}, None, "numeric", "2.5 MPa"),
        ({"answer": "iron", "A": "tin", "B": "iron", "C": ""}, None, "choice", "B"),
        ({"answer": "(a)", "choices": '["b", "a"]'}, None, "choice", "A"),
        ({"answer": "d"}, "choice", "choice", "D"),
        ({"answer": '{"a": 1}'}, None, "json", '{"a": 1}'),
        (
            {
                "answer": '{"name": "fan", "arguments": {}}',
                "tools": json.dumps([{"type": "function", "function": FAN}]),
            },
            None,
            "tool_calls",
            '{"tool_calls": [{"name": "fan", "arguments": {}}]}',
        ),
        (
            {"answer": "held", "source": TEXT},
            "citation",
            "citation",
            '{"quote": "held", "start": 3, "end": 7}',
        ),
        (
            {"answer": "5 MPa", "source": TEXT, "start": "31", "quantities": "5 MPa"},
            "evidence-card",
            "evidence_card",
            '{"source_id": "S1", "quote": "5 MPa", "start": 31, "end": 36, "quantities": ["5 MPa"]}',
        ),
    ],
)
def test_each_kind_is_read_from_its_columns_and_clustered(read, row, score, kind, ideal):
    questions = read(*(row | {"Paper": paper} for paper in ("p", "P ", "q")), score=score, cluster="paper")
    assert (questions.kind, questions.items[0].reference_outputs()) == (kind, (ideal,))
    assert list(clusters_of(questions.items).values()) == ["p", "p", "q"]


@pytest.mark.parametrize(
    ("rows", "score", "said"),
    [
        (
            [
                {"id": "a", "answer": ""},
                {"id": "b", "question": " ", "answer": "1"},
                *[{"id": "c", "answer": "1"}] * 2,
            ],
            None,
            [
                "line 2: answer: the cell is empty",
                "line 3: question: the cell is empty",
                "line 5, item 'c': id: line 4",
            ],
        ),
        (
            [{"answer": "many"}, {"answer": "4 or 5"}],
            "numeric",
            ["line 2: answer: expected one number", "line 3: answer"],
        ),
        ([{"answer": "12.5-", "unit": "K"}], None, ["line 2: answer: expected one number"]),
        ([{"answer": "1,200"}], "numeric", ["may be decimals or thousands"]),
        (
            [{"answer": "1", "a": "x", "b": "y"}, {"answer": "A", "a": "B", "b": "A"}],
            None,
            ["found '1'", "may mean A or B"],
        ),
        ([{"answer": "{a: 1}"}], "json", ["line 2: answer: expected JSON"]),
        (
            [{"answer": "5 MPa", "source": TEXT}],
            "citation",
            ['line 2: answer: "5 MPa" is at several', "11-16", "31-36"],
        ),
    ],
)
def test_every_problem_is_named_by_line_and_column(read, rows, score, said):
    with pytest.raises(BadInput, match=r"questions\.csv") as caught:
        read(*rows, score=score)
    assert [words for words in said if words not in str(caught.value)] == []


def test_repeated_questions_share_a_cluster_and_unused_columns_are_named(read):
    questions = read(
        *({"question": text, "answer": "1", "context": "x"} for text in "aab"), system="Be brief."
    )
    assert len(set(clusters_of(questions.items).values())) == 2
    assert "Columns not used: context." in questions.notes
    assert [message.content for message in questions.items[0].messages()] == ["Be brief.", "a"]
