import pytest

from pibench.banks import bank_problems, clusters_of, read_banks
from tests.support.banks import line, study_of

TEXT = "试样 held at 5 MPa. Later it broke at 5 MPa."


def citation(reference, name="q", source=TEXT):
    return line("citation", id=name, source=source, reference=reference)


def card(**reference):
    sources = ["Nothing held.", TEXT, "It held at 5 MPa."]
    return line("evidence_card", sources=sources, reference=reference | {"quantities": ["5 MPa"]})


@pytest.mark.parametrize(
    ("written", "start"),
    [
        (citation("held at 5 MPa"), 3),
        (citation({"quote": "5 MPa", "start": 36}), 36),
        (citation({"quote": "5 MPa", "end": 16}), 11),
        (card(quote="broke at 5 MPa"), 27),
        (card(quote="held at 5 MPa", source_id="S3"), 3),
    ],
)
def test_a_quote_and_its_source_suffice(tmp_path, written, start):
    study = study_of(tmp_path, [written])
    assert bank_problems(study) == []
    [item] = read_banks(study)["test"]
    assert (item.reference.start, item.reference.end) == (start, start + len(item.reference.quote))


@pytest.mark.parametrize(
    ("written", "said"),
    [
        (citation("5 MPa"), ["several places", "S1 11-16", "S1 36-41", "broke at […]"]),
        (citation("aa", source="aaa"), ["S1 0-2", "S1 1-3"]),
        (citation("a", source="a" * 100_000), ["S1 9-10", "and more"]),
        (card(quote="held at 5 MPa"), ["S2 3-16", "S3 3-16", "source_id and start"]),
        (citation({"quote": "held", "start": 4}), ["not at the place given", "S1 3-7"]),
        (citation("Held"), ["not in the source"]),
        (citation(""), ["found none"]),
    ],
)
def test_a_quote_that_has_no_single_place_is_an_error_that_lists_them(tmp_path, written, said):
    [problem] = bank_problems(study_of(tmp_path, [written]))
    assert problem.startswith(f"data/test.jsonl: line 1, item '{written['id']}': reference.quote: ")
    assert all(words in problem for words in said)


def test_an_unreadable_line_hides_no_other_problem(tmp_path):
    lines = [citation("5 MPa") | {"question": 7}, line("text", prompt=""), citation("x", source=["x"])]
    problems = "\n".join(bank_problems(study_of(tmp_path, lines)))
    for words in ("line 1, item 'q': reference.quote", "$.question", "line 2, item 'text': prompt", "line 3"):
        assert words in problems


def test_sources_without_a_doi_are_clustered_by_their_text(tmp_path):
    lines = [citation("held", "a"), citation("broke", "b"), citation("held", "c", "It held.")]
    clusters = clusters_of(read_banks(study_of(tmp_path, lines))["test"])
    assert clusters["a"] == clusters["b"] != clusters["c"]
