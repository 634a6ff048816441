from pathlib import Path
from random import Random

import krippendorff
import pytest

from pibench.stages.review.agreement import agreement
from pibench.stages.review.masking import Masker
from pibench.stages.review.rubric import DIMENSIONS
from pibench.study.protocol import Arm, Protocol, Task

ARMS = (Arm(name="base", model="acme/Zephyr-7b-beta"), Arm(name="sft-v2", model="m", adapter="data/orchid"))
PROTOCOL = Protocol(title="t", arms=ARMS, tasks={"t": Task(bank="data/t.jsonl", max_new_tokens=1)})


@pytest.mark.parametrize("seed", range(5))
def test_alpha_equals_the_krippendorff_librarys_with_gaps_in_the_scores(seed):
    random = Random(seed)
    truth = [random.randrange(2 + 2 * seed) for _ in range(30)]
    gap = float("nan")
    scores = [[random.choice([one, one, one + 1, gap]) for one in truth] for _ in range(2 + seed)]
    units = [[one for one in unit if one is not gap] for unit in zip(*scores, strict=True)]
    expected = krippendorff.alpha(scores, level_of_measurement="ordinal")
    assert agreement("x", units).alpha == pytest.approx(expected, abs=1e-6)


def test_agreement_is_not_claimed_where_it_is_undefined():
    assert agreement("x", [[1], [2]]) is None
    assert agreement("x", [[2, 2], [2, 2]]).alpha is None
    assert agreement("x", [[2, 2, 0], [1, 1]]).exact == 0.5


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        ("I am ZEPHYR-7B-beta, or Zephyr2, or sft-v2.", "I am [masked], or [masked], or [masked]."),
        ("我是通义千问Qwen2.5，由阿里云开发", "我是[masked][masked]，由[masked]开发"),
        ("As the base model I add a base.", "As the [masked] model I add a base."),
        ("a<|im_end|>b<end_of_turn>[INST] x<y", "a[masked]b[masked][masked] x<y"),
        ("Orchid says 5 m of llama wool, by Nimbus", "[masked] says 5 m of llama wool, by [masked]"),
        ("Gemini surfactants, says Claude", "Gemini surfactants, says [masked]"),
    ],
)
def test_names_and_markers_are_masked_and_content_is_not(answer, shown):
    assert Masker(PROTOCOL, ["nimbus"]).mask(answer, "What are Gemini surfactants?") == shown


def test_the_rubrics_page_in_the_manual_has_the_anchors_that_reviewers_see():
    manual = (Path(__file__).parents[2] / "docs/WORKFLOW_RUBRIC.md").read_text(encoding="utf-8")
    sections = manual.split("\n### ")[1:]
    for dimension, section in zip(DIMENSIONS, sections, strict=True):
        assert section.startswith(f"{dimension.title} (`{dimension.name}`)")
        assert all(f"| {points} | {anchor} |" in section for points, anchor in enumerate(dimension.anchors))
        assert f"Free text: {dimension.free_text}\n" in section
