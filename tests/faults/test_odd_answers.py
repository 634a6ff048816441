"""The scorers of short answers, on outputs that no sane model gives."""

import subprocess
import sys
from random import Random

import pytest

import scoring
from pibench.tasks.units import convert
from tests.support.studies import ROOT

PIECES = [
    *("5", "0", " 000", "9" * 120, "1e200", "e", "×10^", "⁻¹", "万", " million", "\\frac{1}{", "\\boxed{"),
    *(" m", "km", "°C", "dB", "nan", " per ", " or ", "Answer: ", "</think>", "\ud800", "\u0301"),
    *".,/:^*+-%(){}\n\0５",
]
# A linear scorer needs a fraction of one, and a quadratic one needs minutes.
CPU_SECONDS = 10


def test_any_output_gets_a_verdict_whose_reason_can_be_saved():
    draw, verdicts = Random(0), set()
    for _ in range(4000):
        output = "".join(draw.choices(PIECES, k=draw.randint(1, 7)))
        for score in (
            scoring.score_numeric(output, draw.choice(["5", "5 m", "5 °C"]), "1%", convert),
            scoring.score_exact(output, ["5"]),
            scoring.score_contains(output, ["5"]),
        ):
            assert score.reason.encode() and score.valid >= score.correct
            verdicts.add((score.valid, score.correct))
    assert len(verdicts) == 3


@pytest.mark.parametrize("repeated", ["5 ", "\u0316\u0301"], ids=["digits", "combining marks"])
def test_a_megabyte_of_output_is_scored_within_a_cap_on_work(repeated):
    program = (
        f"import resource, scoring; resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS},) * 2)\n"
        f"for score in scoring.score_exact, scoring.score_contains: score({repeated!a} * 250_000, ['7'])"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
