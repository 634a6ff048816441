import shutil
import string
import subprocess
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from pibench.stages.analysis import Contrast
from pibench.stages.report import formats
from pibench.stages.report.document import Prose, Section, Table
from pibench.stages.report.forest import draw
from pibench.stages.report.timeline import blinding_warnings, order_of_lock
from pibench.study.events import Event
from pibench.wording import shown

NAMES = ["a|b", "<img src=x>", "[x](y) **b** `c` &amp; ~~d~~", "# one", "1. two", "- three", "end\\", "_u_"]


def events(kinds):
    return [Event(kind=kind) for kind in kinds.split()]


@pytest.mark.parametrize(
    ("kinds", "phrase"),
    [
        ("locked inference_started inference_finished compared amended", "locked before inference"),
        ("inference_started locked inference_finished compared", "locked during inference"),
        ("locked inference_started inference_finished locked compared", "locked after inference"),
        ("inference_started inference_finished compared locked", "only after results had been seen"),
        ("inference_started inference_finished unblinded locked", "only after results had been seen"),
        ("compared", "No event records"),
    ],
)
def test_the_order_of_the_lock_follows_from_the_events(kinds, phrase):
    assert phrase in order_of_lock(events(kinds)).text


@pytest.mark.parametrize(
    ("kinds", "state", "phrases"),
    [
        ("compared", "not_started", []),
        ("review_exported compared", "exported", ["Keep it from the reviewers"]),
        ("review_exported compared review_locked unblinded compared", "unblinded", ["blind only if"]),
        ("review_exported review_locked unblinded compared", "unblinded", []),
    ],
)
def test_a_comparison_during_review_is_warned_of(kinds, state, phrases):
    found = list(blinding_warnings(events(kinds), state))
    assert all(phrase in warning.text for phrase, warning in zip(phrases, found, strict=True))


def test_names_stay_text_in_markdown():
    table = Table("t", "Title", {"Name": "text"}, [[name] for name in NAMES])
    source = formats.markdown("Title", "", [Section("s", "Section", [table, *map(Prose, NAMES)])]).decode()
    page = ElementTree.fromstring(f"<p>{MarkdownIt().enable(['table', 'strikethrough']).render(source)}</p>")
    assert [cell.text for cell in page.iter("td")] == NAMES
    assert [paragraph.text for paragraph in page.findall("p")][1:] == NAMES


def test_names_stay_text_in_latex():
    table = Table("t", "Title\n\\input{x}", {"Name": "text"}, [["[1] 5% a_b & \\input{x}\n$"]])
    lines = formats.latex(table).decode().splitlines()
    assert lines[5] == r"{[}1{]} 5\% a\_b \& \textbackslash{}input\{x\} \$ \\"
    assert [line for line in lines if r"\input" in line] == [lines[0]] and lines[0].startswith("%")


def test_csv_keeps_every_digit_and_holds_no_formula():
    table = Table(
        "t", "Title", {"Arm": "text", "Range": "interval"}, [["=1+1", (-0.123456, 0.5)], ["b", None]]
    )
    assert formats.csv(table).decode().splitlines() == [
        '"arm","range_low","range_high"',
        '"\'=1+1",-0.123456,0.5',
        '"b","",""',
    ]


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (-0.0001, "signed", "0.000"),
        (0.25, "signed", "+0.250"),
        (1e-9, "p", "< 0.0001"),
        (None, "number", "—"),
    ],
)
def test_figures_are_shown_without_false_signs_or_zeros(value, style, text):
    assert shown(value, style) == text


def test_names_stay_text_in_the_figure():
    name = "<b>$\\frac$ 氧化物\x00"
    contrast = Contrast(
        **dict.fromkeys(("comparison", "baseline", "candidate", "endpoint", "not_evaluated"), name),
        role="primary",
        result=None,
        exploratory=False,
    )
    texts = [node.text for node in ElementTree.fromstring(draw([contrast], 0.95)).findall(".//{*}text")]
    assert texts.count("<b>$\\frac$ 氧化物") == 2


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_latex_compiles_every_table(made, tmp_path):
    awkward = Table("t", "Title", {"Name": "text"}, [[name] for name in [*NAMES, string.punctuation, "*"]])
    (tmp_path / "awkward.tex").write_bytes(formats.latex(awkward))
    tables = [path.read_text(encoding="utf-8") for path in made.path.glob("tables/*.tex")]
    body = "\n".join([*tables, r"\input{awkward}"])
    paper = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(paper, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert tables and done.returncode == 0, done.stdout[-1000:]
