import contextlib
import subprocess
import sys

import pint
import pytest
from attrs import evolve

from pibench.tasks import units
from pibench.tasks.item import Source
from pibench.tasks.workflow import prompts
from pibench.tasks.workflow.inputs import Inputs, Structure
from pibench.tasks.workflow.tools import TOOLS, Refusal
from tests.workflow.plays import GARNET, MAGNESIA, convert


def run(name, inputs=GARNET.inputs, **arguments):
    return TOOLS[name].run(inputs, arguments)


def cell(formula_units, molar_mass, lengths, angles):
    return Structure(
        id="X",
        formula="X",
        formula_units=formula_units,
        molar_mass=molar_mass,
        lengths=lengths,
        angles=angles,
    )


def test_the_prompt_and_the_versions_name_every_tool():
    for name, tool in TOOLS.items():
        assert f"{name}({', '.join(tool.parameters)})" in prompts.TOOLS
    assert GARNET.tool_versions.keys() == {*TOOLS, "pint"}
    assert GARNET.tool_versions["pint"] == pint.__version__


def test_search_ranks_rare_words_first_and_returns_their_sentences():
    spans = run("search", query="the CARBONATE").spans
    assert len(spans) == 3
    assert GARNET.inputs.quote(spans[0]) == "Pellets left in humid air grew a carbonate skin within two days."
    with pytest.raises(Refusal, match="no sentence"):
        run("search", query="zirconium.")


def test_spans_count_code_points():
    inputs = Inputs("", (Source("S1", "", "𠀀试样很硬。强度为 5 MPa。试样很脆。"),), ())
    assert run("find_span", inputs, source="S1", quote="强度为 5 MPa").text == "S1 6-15"
    assert run("search", inputs, query="强度").text == 'S1 "强度为 5 MPa。"'


@pytest.mark.parametrize(
    ("source", "quote", "reason"),
    [
        ("S9", "Garnet", "no such source"),
        ("S1", "garnet", "not verbatim"),
        ("S1", "", "not verbatim"),
        ("S3", "pattern", "more than once"),
    ],
)
def test_a_span_is_given_only_for_a_quote_with_one_place(source, quote, reason):
    with pytest.raises(Refusal, match=reason):
        run("find_span", source=source, quote=quote)


@pytest.mark.parametrize(
    ("value", "source", "target", "result"),
    [
        (25, "℃", "K", "298.15"),
        (32, "°F", "°C", "0"),
        (6, "°C/min", "K/s", "0.1"),
        (1, "W/m K", "W/(cm·K)", "0.01"),
        (1, "S cm−1", "S m⁻¹", "100"),
        (1, "g/cm**3", "kg/m^3", "1000"),
        (1, "\u212b", "nm", "0.1"),
        (1, "k\u2126", "\u03a9", "1000"),
        (100, "mAh/g", "C/g", "360"),
        (1, "eV", "J", "1.60218e-19"),
        (2, "GPa", "kPa", "2000000"),
        (3, "1/s", "Hz", "3"),
    ],
)
def test_units_convert_as_papers_write_them(value, source, target, result):
    arguments = convert(value, source, target)["arguments"]
    assert run("convert", **arguments).text == f"{value} {source} = {result} {target}"


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        ("MPa", "K", "these units cannot be converted into each other"),
        ("blorp", "m", "unknown unit"),
        ("dB/m", "dB/km", "logarithmic units are not supported"),
        ("m**9**9**9", "m", "write units like MPa, g/cm3 or W/(m K)"),
        ("((((m))))", "m", "write units like MPa, g/cm3 or W/(m K)"),
        ("", "m", "write units like MPa, g/cm3 or W/(m K)"),
        ("m " * 21, "m", "a unit has at most 40 characters"),
        ("Ym9", "ym9", "the result is out of range"),
        ("ym9", "Ym9", "the result is out of range"),
    ],
)
def test_a_failed_conversion_is_explained_in_our_own_words(source, target, reason):
    with pytest.raises(Refusal) as refusal:
        run("convert", **convert(1, source, target)["arguments"])
    assert str(refusal.value) == reason


@pytest.mark.filterwarnings("error")
def test_no_unit_that_pint_knows_raises_anything_but_a_refusal():
    registry, aliases = units._pint()
    converted = 0
    for name in sorted({registry.get_name(alias) for alias in aliases}):
        for source, target in (name, name), (f"{name}2/m", f"k{name}2/cm"):
            with contextlib.suppress(units.UnitError):
                units.convert(-1, source, target)
                converted += 1
    assert converted > 500


def test_one_conversion_does_not_change_the_next():
    assert units.convert(1, "ms", "s") == 0.001
    with pytest.raises(units.UnitError, match="unknown unit"):
        units.convert(1, "kmillisecond", "s")


def test_density_needs_a_verified_structure():
    assert run("density", MAGNESIA.inputs, structure="X1").text == "density of X1 = 3.583 g/cm³"
    for inputs, name in (evolve(MAGNESIA.inputs, structures=()), "X1"), (MAGNESIA.inputs, "X2"):
        with pytest.raises(Refusal, match="not a verified structure"):
            run("density", inputs, structure=name)


def test_density_does_not_depend_on_the_choice_of_cell():
    cubic = cell(8, 28.0855, (5.431,) * 3, (90, 90, 90))
    primitive = cell(2, 28.0855, (5.431 / 2**0.5,) * 3, (60, 60, 60))
    assert cubic.density() == pytest.approx(2.329, abs=5e-4)
    assert primitive.density() == pytest.approx(cubic.density())


@pytest.mark.parametrize(
    ("lengths", "angles"),
    [((4, 4), (90, 90, 90)), ((0.4, 0.4, 0.4), (90, 90, 90)), ((4, 4, 4), (120, 120, 120))],
)
def test_an_impossible_cell_is_refused(lengths, angles):
    with pytest.raises(ValueError, match=r"lengths|angles"):
        cell(1, 1.0, lengths, angles)


def test_pint_is_not_imported_until_a_unit_is_converted():
    subprocess.run(
        [sys.executable, "-c", "import sys, pibench.tasks; sys.exit('pint' in sys.modules)"], check=True
    )
