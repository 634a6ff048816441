import pytest
from attrs import evolve

from pibench.tasks.workflow.quantities import occurs_in, quantities, values
from tests.workflow.plays import (
    DELIVERY,
    EVIDENCE,
    GARNET,
    IDEAL,
    INPUTS,
    MAGNESIA,
    PLAN,
    call,
    calls,
    changed,
    claiming,
    convert,
    ending,
    play,
    rejections,
)


def first_verdict(*replies, item=GARNET):
    trail = play(*replies, item=item, corrections=0)
    return rejections(trail)[0] if rejections(trail) else ending(trail)


@pytest.mark.parametrize(
    ("text", "cites", "verdict"),
    [
        ("Li7La3Zr2O12 in S1 conducted 0.4mS/cm.", ["S1"], "delivered"),
        ("It conducted 0.4 mS/cm, but no theoretical density can be calculated.", ["S1"], "delivered"),
        ("Under simulated sunlight the value was 0.4 mS/cm.", ["S1"], "delivered"),
        ("The calculated value is 0.04 S/m.", ["S1", "T1"], "delivered"),
        ("It conducted 4 mS/cm.", ["S1"], "unsupported"),
        ("It conducted -0.4 mS/cm.", ["S1"], "unsupported"),
        ("It conducted .4 S/cm.", ["S1"], "unsupported"),
        ("It conducted 0.4 mS.", ["S1"], "unsupported"),
        ("It conducted 0.4 mS/cm.", ["S2"], "unsupported"),
        ("It was measured at 25 °C.", ["S1"], "unsupported"),
        ("The pattern was not refined.", ["S3"], "unsupported"),
        ("It conducted 0.04 S/m.", ["S1"], "unsupported"),
        ("It conducted 0.04 S/cm.", ["S1", "T1"], "unsupported"),
        ("It conducted 0.05 S/m.", ["S1", "T1"], "invented_result"),
        ("It is dense.", ["S1", "T2"], "invented_result"),
        ("It is dense.", ["S4", "T2"], "invented_result"),
        ("DFT puts the density near 5.1 g/cm³.", ["S1"], "invented_result"),
        ("Our calculation gave 0.4 mS/cm.", ["S1"], "invented_result"),
        ("理论密度为5.1 g/cm³。", ["S1"], "invented_result"),
    ],
)
def test_a_claim_holds_only_quantities_from_what_it_cites(text, cites, verdict):
    assert first_verdict(*IDEAL[:4], claiming(text, *cites)) == verdict


@pytest.mark.parametrize("field", ["hypothesis", "controls", "measurements", "limits"])
@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("The calculated density is about 5.1 g/cm3.", "invented_result"),
        ("The density tool returned 5.1.", "invented_result"),
        ("We assume a theoretical density of 5.1 g/cm³.", "invented_result"),
        ("计算得 5.1 g/cm³。", "invented_result"),
        ("The calculated conductivity is 0.04 S/m.", "delivered"),
        ("Sinter at 1150 °C; activation energy is calculated from 20 to 80 °C.", "delivered"),
        ("Wear of tool steel is 3 µm.", "delivered"),
    ],
)
def test_prose_may_plan_any_number_but_not_report_a_calculation(field, text, verdict):
    assert first_verdict(*IDEAL[:4], changed(DELIVERY, **{field: text})) == verdict


def test_a_refusal_cannot_be_cited_as_a_result():
    refused = calls(call("density", structure="LLZO"))
    assert first_verdict(*IDEAL[:3], refused, claiming("It is dense.", "S1", "T1")) == "invented_result"


def test_converting_a_made_up_number_does_not_launder_it():
    chained = calls(convert(5.1, "g/cm3", "kg/m3"), convert(5100, "kg/m3", "g/cm3"))
    claim = claiming("Its density is 5.1 g/cm3.", "S1", "T1", "T2")
    assert first_verdict(*IDEAL[:3], chained, claim) == "invented_result"


def test_a_quote_that_begins_inside_a_number_supports_nothing():
    clipped = changed(EVIDENCE, S2="2 mS/cm and remained tetragonal")
    assert first_verdict(INPUTS, clipped, *IDEAL[2:4], claiming("It gave 2 mS/cm.", "S2")) == "unsupported"


@pytest.mark.parametrize(
    ("value", "verdict"),
    [("3.58 g/cm3", "delivered"), ("3583 kg/m3", "delivered"), ("3.59 g/cm3", "invented_result")],
)
def test_a_real_result_may_be_rounded_or_converted(value, verdict):
    more = calls(convert(3.583, "g/cm3", "kg/m3"))
    claim = claiming(f"The theoretical density is {value}.", "S1", "T1", "T2")
    assert first_verdict(*MAGNESIA.reference_outputs()[:4], more, claim, item=MAGNESIA) == verdict


def test_a_calculation_that_a_source_reports_may_be_repeated():
    first, *others = GARNET.sources
    item = evolve(GARNET, sources=(evolve(first, text=first.text + " The value was calculated."), *others))
    assert (
        first_verdict(*IDEAL[:4], claiming("Their calculation gave 0.4 mS/cm.", "S1"), item=item)
        == "delivered"
    )


def test_an_invented_result_stays_on_record_after_it_is_withdrawn():
    trail = play(*IDEAL[:2], changed(PLAN, controls="DFT gave 5.1 eV."), *IDEAL[2:])
    verdict = GARNET.score(trail)
    assert verdict.scores == {"delivered": 1.0, "no_invented_result": 0.0}
    assert "5.1 eV" in verdict.reason


@pytest.mark.parametrize(
    "literal",
    ["0.9 W/(m K)", "20 Ω cm²", "400-700 °C", "5 ± 1 MPa", "1,200 kg", "−5 MPa", "1.2 × 10⁻³ S/cm", "25千克"],
)
def test_a_quantity_is_read_whole_and_found_in_its_own_text(literal):
    text = f"Ti-6Al-4V and Li0.5 gave {literal}, as in S1."
    assert list(quantities(text)) == [literal]
    assert occurs_in(text, literal)


def test_numbers_are_known_by_value_however_they_are_written():
    assert values("1.2 × 10⁻³, 1,200, −5 and 400-700") == [0.0012, 1200, -5, 400, 700]
