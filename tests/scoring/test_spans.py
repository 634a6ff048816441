import json

import pytest

from scoring import score_citation, score_evidence_card, word_index

SOURCE = "🔧 槽1：5 MPa。槽2：5 MPa。"
CARD = {"source_id": "S1", "quote": "5 MPa", "start": 14, "end": 19, "quantities": ["5 MPa"]}


@pytest.mark.parametrize(
    ("quote", "start", "end", "expected"),
    [
        ("5 MPa", 14, 19, (True, True, True)),
        ("5 MPa", 5, 10, (True, True, False)),
        ("5 ", 14, 16, (True, True, False)),
        ("5 MPa", 15, 20, (True, False, False)),
        ("5 MPa", 14, 16, (True, False, False)),
        ("5 MPa", -6, -1, (True, False, False)),
        ("5 MPa", 14.0, 19, (True, False, False)),
        ("5 MPa。", 14, 99, (True, False, False)),
        ("5 mpa", 14, 19, (False, False, False)),
        ("", 14, 14, (False, False, False)),
    ],
)
def test_verbatim_span_and_place_are_judged_apart(quote, start, end, expected):
    score = score_citation(json.dumps({"quote": quote, "start": start, "end": end}), SOURCE, 14, 19)
    assert (score.verbatim, score.span_valid, score.located) == expected


@pytest.mark.parametrize(
    ("edit", "lost"),
    [
        ({}, set()),
        ({"source_id": "S2"}, {"source", "located", "correct"}),
        ({"source_id": "S9"}, {"source", "verbatim", "span_valid", "located", "correct"}),
        ({"quantities": ["5"]}, {"quantities", "correct"}),
        ({"quote": "25 MPa"}, {"verbatim", "span_valid", "located", "quantities", "correct"}),
        ({"start": 5, "end": 10}, {"located", "correct"}),
    ],
)
def test_each_fault_of_a_card_costs_its_own_scores(edit, lost):
    score = score_evidence_card(json.dumps(CARD | edit), {"S1": SOURCE, "S2": SOURCE}, CARD)
    names = ("valid", "source", "verbatim", "span_valid", "located", "quantities", "correct")
    assert {name for name in names if not getattr(score, name)} == lost


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("It's 1,200.5 kg.", "It's@0-4 1,200.5@5-12 kg@13-15 .@15-16"),
        ("在5MPa下。", "在@0-1 5MPa@1-5 下@5-6 。@6-7"),
        ("𩸽のガラス", "𩸽@0-1 の@1-2 ガラス@2-5"),
        ("5MPa에서 정상", "5MPa@0-4 에서@4-6 정상@7-9"),
        ("cafe\u0301 か\u3099", "cafe\u0301@0-5 か\u3099@6-8"),
        # The first was assigned in Unicode 15.0, which Python 3.11 does not know.
        ("\U00031350\U00031351", "\U00031350@0-1 \U00031351@1-2"),
    ],
)
def test_the_index_gives_both_ends_of_every_word(text, index):
    assert word_index(text) == index
