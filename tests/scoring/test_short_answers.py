import pytest

from pibench.tasks.units import convert
from scoring import score_choice, score_contains, score_exact, score_numeric


@pytest.mark.parametrize(
    ("output", "reference", "correct"),
    [
        (" paris. <|im_end|>", "Paris", True),
        ("<think>Lyon</think>New\u00a0 York", "new york", True),
        ("cafe\u0301", "café", True),
        ("東京。", "東京", True),
        ("It is Paris", "Paris", False),
        ("7", "007", False),
        ("100000", "1e5", False),
        ("0.5", "1/2", False),
        ("5", "-5", False),
        ("<think>Paris", "Paris", False),
    ],
)
def test_exact_forgives_case_spacing_and_a_full_stop(output, reference, correct):
    assert score_exact(output, [reference]).correct is correct


@pytest.mark.parametrize("scorer", [score_exact, score_contains])
def test_case_can_be_made_to_count(scorer):
    assert scorer("CO", ["Co"]).correct
    assert not scorer("CO", ["Co"], match_case=True).correct
    assert scorer("Co", ["cobalt", "Co"], match_case=True).correct


@pytest.mark.parametrize(
    ("reference", "within", "not_within"),
    [
        (
            "5",
            ["It is 5.", "5 days", "(5)", "25, or 5", "有5个"],
            ["25", "-5", "−5", "5.5", "0.5", ".5", "1/5", "5,000"],
        ),
        ("Au", ["**Au**", "Au's mass"], ["Australia", "tau", "Au2"]),
        ("C", ["in C."], ["C++", "C#"]),
        ("cafe", ["a cafe"], ["a cafe\u0301"]),
        ("東京", ["首都は東京です"], ["京都"]),
        ("Paris", ["Paris"], ["<think>Paris</think>Lyon"]),
    ],
)
def test_contains_needs_the_whole_word_or_number(reference, within, not_within):
    assert [text for text in within + not_within if score_contains(text, [reference]).correct] == within


@pytest.mark.parametrize(
    ("reference", "tolerance", "right", "wrong"),
    [
        (
            "5",
            "0",
            ["5", "5.0", "$5", "2 + 3 = 5.", "10/2", "５", "5 apples", "x=5", "**5**"],
            ["25", "-5", "−5", "0.5", "-$5"],
        ),
        (
            "5",
            "0",
            ["The answer is 5, since 2 and 3", r"\boxed{5} of 9", "#### 5"],
            ["Answer: 5. No, the answer is 6"],
        ),
        (
            "1200",
            "0",
            ["1,200", "1 200", "1.2e3", "1.2 × 10³", r"1.2 \times 10^{3}", "1.2 thousand"],
            ["1.200", "200"],
        ),
        ("1/2", "0", [".5", r"\frac{1}{2}"], ["2"]),
        ("9007199254740993", "0", ["9007199254740993"], ["9007199254740992"]),
        ("0.3", "0.1", ["0.4", "0.2"], ["0.41"]),
        ("-200", "2%", ["-204", "−196"], ["-205", "200"]),
        (
            "5 MPa",
            "0",
            ["5MPa.", "5000 kPa", "0.005 GPa at most", r"5\,\text{MPa}"],
            ["5", "5 mPa", "5 m", "5 MPa/s"],
        ),
        (
            "5 m",
            "0",
            ["5 m in length", "500 cm", "5 meters"],
            ["5 mm", "5 m²", "5 m/s", "5 m s−1", "5 m per second"],
        ),
        ("20 °C", "0", ["293.15 K", "68 °F", "20℃", "20 degrees Celsius"], ["20 K"]),
        ("2.7 g/cm3", "1%", ["2.71 g/cm³", "2700 kg/m^3", "2.7 g cm-3"], ["2.7 g/cm2", "2.7 g"]),
        ("50%", "0", ["50 %", "50 percent"], ["50", "5%"]),
        ("5米", "0", ["长度是5米。"], ["5千米"]),
        ("3 light bulbs", "0", ["3 light bulbs"], ["3 light years"]),
    ],
)
def test_numeric_compares_the_whole_quantity(reference, tolerance, right, wrong):
    scores = {text: score_numeric(text, reference, tolerance, convert) for text in right + wrong}
    assert [text for text, score in scores.items() if score.correct] == right
    assert all(score.valid for score in scores.values())


@pytest.mark.parametrize(
    "output",
    [
        "five",
        "H2O",
        "4 or 5",
        "4 m or 5 m",
        "4-5",
        "between 4 and 5",
        "9 ± 5",
        "4,5",
        "1.2.5",
        "5/0",
        "2^5",
        "5e999",
    ],
)
def test_numeric_never_guesses(output):
    score = score_numeric(output, "5")
    assert not score.valid and not score.correct


@pytest.mark.parametrize("piece", ["1", "1,", "1 ", " ", "answer: ", "5 m/", "{", "a"])
def test_a_huge_answer_is_scored_in_linear_time(piece):
    output = "1 " + piece * 50_000 + "x"
    assert not score_numeric(output, "7 m").correct
    assert not score_contains(output, [piece.strip() * 2 + "7"]).correct


def test_a_choice_that_is_not_stated_is_told_from_a_wrong_one():
    scores = [score_choice(text, ["tin", "iron"], "B") for text in ("B", "A", "Both")]
    assert [(one.valid, one.correct) for one in scores] == [(True, True), (True, False), (False, False)]


@pytest.mark.parametrize("scorer", [score_exact, score_contains])
@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Newton’s law", "Newton's law", True),
        ("−5", "-5", True),
        ("H₂O", "H2O", True),
        ("２７", "27", True),
        ("1,000", "1000", True),
        ("10²", "102", False),
        ("0,125", "0125", False),
        ("1,000,5", "1000", False),
    ],
)
def test_a_sign_counts_the_same_however_it_is_typed(scorer, one, other, same):
    assert [scorer(one, [other]).correct, scorer(other, [one]).correct] == [same, same]


@pytest.mark.parametrize(
    ("output", "stated"),
    [
        ("The answer is 3 x 9 = 27.", ["27"]),
        ("Answer: (3 + 6) * 3 = 9 * 3 = 27", ["27"]),
        ("Answer: 3 m × 9 m = 27 m2", ["27"]),
        ("Answer: 27 = 3 x 9", ["27"]),
        ("The answer is 3, as 3 x 9 = 27", ["3"]),
        ("Answer: 3 + 9", []),
    ],
)
def test_a_worked_sum_states_its_result(output, stated):
    assert [number for number in ("3", "9", "27") if score_numeric(output, number).correct] == stated
