"""The committed banks, adapters and training audit agree with one another."""

import pytest
import regex

from pibench import digests
from pibench.banks import bank_problems, clusters_of, read_bank, read_banks
from pibench.study import Study, model_files
from pibench.tasks.attempt import rehearse
from pibench.training.audit import read_audit
from pibench.training.recipe import lessons, read_recipe
from tests.support.studies import ROOT

STUDY = Study(ROOT)
RECIPE = read_recipe(STUDY)
LESSONS = list(lessons(RECIPE, STUDY.protocol))
RUN_OF_WORDS = 8


def training_items():
    return [item for bank in STUDY.protocol.training for item in read_bank(ROOT / bank)]


def passage_runs(items):
    """Runs of words, a Chinese character counting as one. Prompts also hold stock instructions."""
    runs = set()
    for item in items:
        texts = [item.prompt.split("\n")[1]] if item.kind == "json" else item.texts()
        for text in texts if item.kind != "tool_calls" else [item.conversation[0].content]:
            words = regex.findall(r"\p{Han}|[^\W\p{Han}]+", text.removesuffix("请用一句话回答。").casefold())
            runs.update(zip(*(words[start:] for start in range(RUN_OF_WORDS)), strict=False))
    return runs


def test_the_banks_have_no_problems():
    assert bank_problems(STUDY) == []


@pytest.mark.parametrize("task", ["generation", "evidence_card", "citation"])
def test_each_scored_task_has_twenty_clusters(task):
    scored = [item for item in read_banks(STUDY)[task] if not item.reviewed]
    assert len(set(clusters_of(scored).values())) >= 20


def test_every_doi_is_under_the_test_prefix():
    text = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("data/*/*.jsonl"))
    assert set(regex.findall(r"\b(10\.\d{4,})/", text)) == {"10.5555"}


def test_no_test_passage_shares_a_long_run_of_words_with_training():
    tested = passage_runs(item for items in read_banks(STUDY).values() for item in items)
    assert tested
    assert not tested & passage_runs(training_items())


def test_every_training_reference_passes_its_own_scorer():
    for stage in RECIPE.stages:
        for bank, task in stage.banks.items():
            for item in read_bank(ROOT / bank):
                verdict = item.score(rehearse(item, STUDY.protocol.tasks[task], item.reference_outputs()))
                assert set(verdict.scores.values()) == {1}, item.id


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.arm.name)
def test_each_adapter_was_trained_by_this_recipe_on_these_banks(lesson):
    arms = read_audit(STUDY).arms
    trained = arms[lesson.arm.name]
    assert (trained.model, trained.revision) == (lesson.arm.model, lesson.arm.revision)
    assert (trained.seed, trained.lora, trained.stage) == (RECIPE.seed, RECIPE.lora, lesson.stage)
    assert len(trained.losses) == lesson.stage.steps
    assert trained.banks == digests.of_files(ROOT, (ROOT / bank for bank in lesson.stage.banks))
    assert trained.adapter == model_files.hash_folder(ROOT / lesson.arm.adapter, "adapter")
    assert trained.continued_from == (lesson.previous and arms[lesson.previous.name].adapter)
