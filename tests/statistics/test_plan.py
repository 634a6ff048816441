import json
from pathlib import Path

import pytest
from attrs import evolve

from pibench import storage
from pibench.banks import read_banks
from pibench.errors import BadInput
from pibench.stages.analysis import plan_problems
from pibench.study import Study
from pibench.study.plan import Comparison, Endpoint, Plan

ROOT = Path(__file__).resolve().parents[2]
SHIPPED = Study(ROOT)
SELF = {"name": "same", "baseline": "a", "candidate": "a"}
STAGE = {"name": "stage", "baseline": "a", "candidate": "b", "role": "stage"}
CARDS = {"name": "cards", "task": "evidence_card", "score": "correct"}


@pytest.fixture(scope="module")
def banks():
    return read_banks(SHIPPED)


@pytest.mark.parametrize("folder", [".", "configs/qwen-gemma-27b"])
def test_the_shipped_plans_fit_and_have_a_family_of_eight(folder, banks):
    study = Study(ROOT / folder)
    assert plan_problems(study.plan, study.protocol, banks) == []
    assert [endpoint.score for _, endpoint in study.plan.family()] == ["delivered", "usable"] * 4
    assert study.plan.draws == 10_000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": -1}, "'seed' must be >= 0"),
        ({"seed": 2**32}, "'seed' must be <"),
        ({"draws": 10}, "'draws' must be >= 1000"),
        ({"draws": 10**9}, "'draws' must be <= 100000"),
        ({"confidence": 95}, "'confidence' must be <= 0.999"),
        ({"endpoints": []}, "'endpoints' must be >= 1"),
        ({"endpoints": [CARDS, CARDS]}, "'endpoints' has 'cards' 2 times"),
        ({"endpoints": [CARDS | {"kinds": []}]}, r"'kinds' must be >= 1.*endpoints\[0\]"),
        ({"endpoints": [CARDS | {"weighting": "doi"}]}, r"endpoints\[0\].weighting"),
        ({"comparisons": [SELF]}, "compares 'a' with itself"),
        ({"comparisons": [STAGE]}, "needs a comparison whose role is 'primary'"),
        ({"confirmatory": ["json-valid", "json-valid"]}, "'confirmatory' has 'json-valid' 2 times"),
        ({"confirmatory": ["absent"]}, r"'confirmatory' names \['absent'\]"),
        ({"review": {"min_total": 11}}, "'min_total' must be <= 10"),
        ({"alpha": 0.1}, "extra fields.*alpha"),
        ({"format": 2}, "Upgrade pibench"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused_by_field(change, message):
    with pytest.raises(BadInput, match=message):
        storage.structure(json.loads(SHIPPED.plan_path.read_bytes()) | change, Plan, "plan")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"task": "poems"}, "there is no task 'poems'"),
        ({"score": "bleu"}, "'json' items have no score 'bleu'"),
        ({"kinds": ("json", "citation")}, "no items of the kinds ['citation']"),
        ({"kinds": None, "score": "valid"}, "'text' items have no score 'valid'"),
        ({"kinds": None}, "does not make it correct"),
        ({"kinds": ("text",), "score": "delivered", "name": "Accuracy"}, "does not make it correct"),
        ({"source": "review", "score": "usable"}, "'json' items are not reviewed"),
        ({"source": "review", "kinds": ("text",)}, "a review gives the score 'usable'"),
    ],
)
def test_an_endpoint_that_cannot_be_measured_is_named(fields, message, banks):
    endpoint = evolve(Endpoint(name="new", task="generation", score="correct", kinds=("json",)), **fields)
    plan = evolve(SHIPPED.plan, endpoints=(*SHIPPED.plan.endpoints, endpoint))
    [problem] = plan_problems(plan, SHIPPED.protocol, banks)
    assert problem.startswith(f"endpoint {endpoint.name!r}: ") and message in problem


def test_an_empty_bank_is_a_problem_and_an_unsupplied_one_is_not_checked(banks):
    assert "has no items" in plan_problems(SHIPPED.plan, SHIPPED.protocol, banks | {"citation": []})[0]
    assert plan_problems(SHIPPED.plan, SHIPPED.protocol, {}) == []


def test_an_endpoint_that_no_arm_takes_is_named(banks):
    arms = tuple(
        evolve(arm, tasks=("generation", "evidence_card", "workflow")) for arm in SHIPPED.protocol.arms
    )
    problems = plan_problems(SHIPPED.plan, evolve(SHIPPED.protocol, arms=arms), banks)
    assert "no arm takes the task 'citation'" in problems[0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"baseline": "7b"}, "there is no arm '7b'"),
        ({"tasks": ("generation", "poems")}, "there is no task 'poems'"),
        ({"tasks": ("generation", "citation")}, "do not both take the task 'citation'"),
        ({"tasks": ("citation",)}, "no endpoint is on the tasks that it compares"),
        ({"role": "primary"}, "does not cover the task 'workflow'"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_named(fields, message, banks):
    comparison = evolve(
        Comparison(name="new", baseline="135m-base", candidate="360m-domain", role="stage"), **fields
    )
    plan = evolve(SHIPPED.plan, comparisons=(*SHIPPED.plan.comparisons, comparison))
    problem = plan_problems(plan, SHIPPED.protocol, banks)[-1]
    assert problem.startswith("comparison 'new': ") and message in problem
