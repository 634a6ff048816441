from random import Random

import pytest

from pibench.banks import bank_bytes, bank_problems, clusters_of, read_bank, read_banks
from pibench.errors import BadInput
from pibench.tasks.text import TextItem
from tests.support.banks import LINES, QUOTE, SOURCE, line, study_of

SAME_PAPER = SOURCE | {"doi": "https://doi.org/10.5555/JOINT", "text": SOURCE["text"] + " More."}


def fan(level):
    return [{"name": "set_fan", "arguments": {"level": level}}]


def card(**changes):
    return LINES["evidence_card"]["reference"] | changes


def grouped(*groups):
    return [TextItem(id=str(n), case_groups=keys, prompt="p", reference="r") for n, keys in enumerate(groups)]


def test_a_sound_bank_has_no_problems_and_survives_writing(tmp_path):
    study = study_of(tmp_path, map(line, LINES))
    assert bank_problems(study) == []
    items = read_banks(study)["test"]
    (tmp_path / "copy.jsonl").write_bytes(b"\xef\xbb\xbf" + bank_bytes(items).replace(b"\n", b"\r\n\r\n"))
    assert read_bank(tmp_path / "copy.jsonl") == items


FAULTS = [
    (line("citation", reference=QUOTE | {"end": 23}), "the quote is first found at 10-24"),
    (line("citation", reference=QUOTE | {"quote": "broke"}), "reference.quote: "),
    (line("citation", source=SOURCE | {"doi": " "}), "source.doi: "),
    (line("evidence_card", reference=card(source_id="S2")), "reference.source_id: expected one of ['S1']"),
    (line("evidence_card", reference=card(quantities=["5 MPa"])), "reference.quantities: '5 MPa'"),
    (line("evidence_card", sources=[SOURCE, SOURCE]), "sources: 2 have the id 'S1'"),
    (line("tool_calls", reference=fan("2")), 'reference: set_fan: $.level: "2" breaks'),
    (line("tool_calls", reference=fan({"$one_of": [2, "high"]})), '"high" breaks'),
    (line("tool_calls", reference=fan({"$one_of": [2], "$optional": True})), 'lacks the required ["level"]'),
    (line("tool_calls", reference=fan({"$one_of": []})), "reference[0].arguments.level: "),
    (line("tool_calls", tools=[]), 'no tool named "set_fan"'),
    (
        line("tool_calls", tools=[{"name": "set_fan", "parameters": {"type": "dict"}}]),
        "tools[0].parameters: ",
    ),
    (line("tool_calls", conversation=[]), "conversation: "),
    (line("json", reference=[{"$one_of": [1], "$optional": True}]), "reference[0]: "),
    (line("json", reference=10**400), "reference: fails its own scorer"),
    (line("json", prompt="Half of \ud83d"), "surrogate"),
    (line("json", case_groups=[""]), "blank"),
    (line("text", reference="<think>"), "reference: fails its own scorer on delivered"),
    (line("text", prompt=""), "prompt: "),
]


@pytest.mark.parametrize(("faulty", "message"), FAULTS)
def test_a_problem_names_its_file_line_item_and_field(tmp_path, faulty, message):
    [problem] = bank_problems(study_of(tmp_path, [faulty]))
    assert problem.startswith(f"data/test.jsonl: line 1, item '{faulty['id']}': ")
    assert message in problem


def test_all_problems_come_at_once(tmp_path):
    lines = [faulty | {"id": f"item-{n}"} for n, (faulty, _) in enumerate(FAULTS)]
    problems = bank_problems(study_of(tmp_path, [*lines, line("text"), line("text")], training=[]))
    assert len(problems) == len(FAULTS) + 2
    assert any("line 21, item 'text': id: line 20 has it too" in problem for problem in problems)
    assert any(problem.startswith("data/training.jsonl: the bank is empty") for problem in problems)


def test_every_unreadable_line_is_named(tmp_path):
    lines = [
        line("text") | {"kind": ["essay"]},
        line("json", case_groups="bolts"),
        line("citation", reference=QUOTE | {"start": "10"}),
        line("text", answer="x"),
        line("tool_calls", conversation=[{"role": "tool", "content": 1}]),
        [],
    ]
    study = study_of(tmp_path, lines)
    with pytest.raises(BadInput) as caught:
        read_banks(study)
    fields = ["kind", "case_groups", "reference.start", "answer", "needs a name", "an object"]
    for number, (problem, field) in enumerate(zip(caught.value.problems, fields, strict=True), 1):
        assert problem.startswith(f"line {number}")
        assert field in problem
    assert len(bank_problems(study)) == len(lines)


@pytest.mark.parametrize(
    ("trained", "message"),
    [
        (line("text", prompt="Another"), "its cluster 'bolts'"),
        (line("text", case_groups=[], prompt=" HOW  many\nｂolts?"), "its text starting 'How many bolts?'"),
        (line("citation", source=SOURCE | {"doi": "10.5555/other"}), "its text"),
        (line("citation", source=SAME_PAPER), "its cluster '10.5555/joint'"),
    ],
)
def test_training_may_share_neither_cluster_nor_text_with_a_test(tmp_path, trained, message):
    [problem] = bank_problems(study_of(tmp_path, [line("json"), line("citation")], training=[trained]))
    assert message in problem
    assert f"data/training.jsonl, item '{trained['id']}'" in problem


def test_training_items_are_checked_too(tmp_path):
    trained = line("text", case_groups=[], prompt="Another", reference="")
    [problem] = bank_problems(study_of(tmp_path, [line("text")], training=[trained]))
    assert problem.startswith("data/training.jsonl: line 1, item 'text': reference")


def test_clusters_are_connected_components_whatever_the_order():
    items = grouped(("d",), ("c", "b"), ("D ", "c"), ("e",), (), (), ("a", "e"))
    expected = {"0": "b", "1": "b", "2": "b", "3": "a", "4": "item:4", "5": "item:5", "6": "a"}
    for seed in range(20):
        assert clusters_of(Random(seed).sample(items, len(items))) == expected


def test_an_item_without_a_key_joins_no_group_by_its_name():
    assert len(set(clusters_of(grouped((), ("0",), ("item:0",))).values())) == 3


def test_a_long_chain_is_one_cluster():
    chain = grouped(*((f"{n:06}", f"{n + 1:06}") for n in reversed(range(50_000))))
    assert set(clusters_of(chain).values()) == {"000000"}
