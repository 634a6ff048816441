import shutil
from statistics import fmean

import pytest
from attrs import evolve

from pibench import stats, storage
from pibench.errors import BadInput, Mismatch
from pibench.stages.analysis import Analysis, analyse
from pibench.stages.lock import lock
from pibench.stages.review import review_results
from pibench.stages.score import score
from pibench.study import Study
from tests.support.studies import edit_json, finished_study


def only_final_arms_succeed(arm, item, ideal):
    return ideal if arm.endswith("final") else "I am not sure."


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = finished_study(tmp_path_factory.mktemp("study"), only_final_arms_succeed, items_per_task=12)
    scores = score(study)
    return study, scores, review_results(study, scores)


@pytest.fixture
def study(finished, tmp_path):
    return Study(shutil.copytree(finished[0].root, tmp_path / "study"))


def reviewed(review, state="unblinded", skip=None):
    """Every delivery judged usable, apart from the first one of the arm `skip`."""
    skipped = next((one for one in review.items if (one.arm, one.task) == (skip, "workflow")), None)
    items = tuple(one if one is skipped else evolve(one, usable=one.delivered) for one in review.items)
    return evolve(review, state=state, items=items)


def row(rows, **fields):
    [found] = [one for one in rows if all(getattr(one, name) == value for name, value in fields.items())]
    return found


def amended(study, finished, change, path="configs/analysis_plan.json"):
    edit_json(study.root / path, change)
    lock(Study(study.root), amend="Asked for by a referee.")
    return analyse(Study(study.root), *finished[1:])


def exploratory(analysis):
    return {(one.comparison, one.endpoint) for one in analysis.contrasts if one.exploratory}


def test_every_planned_comparison_appears_on_the_endpoints_that_both_arms_take(finished):
    plan, analysis = finished[0].plan, analyse(*finished)
    assert [(one.comparison, one.endpoint) for one in analysis.contrasts] == [
        (comparison.name, endpoint.name)
        for comparison in plan.comparisons
        for endpoint in plan.endpoints
        if comparison.role == "primary" or endpoint.task == "generation"
    ]
    assert {one.endpoint for one in analysis.means if one.arm == "135m-domain"} == {
        endpoint.name for endpoint in plan.endpoints if endpoint.task == "generation"
    }


def test_means_keep_failed_items_in_the_denominator(finished):
    study, scores, review = finished
    is_json = [one.attempt.item.kind == "json" for one in scores.attempts]
    failed = next(one for one, json in zip(scores.attempts, is_json, strict=True) if json).verdict
    first = next(
        one for one in scores.attempts if (one.attempt.arm, one.attempt.item.kind) == ("360m-final", "json")
    )
    attempts = [evolve(one, verdict=failed) if one is first else one for one in scores.attempts]
    mean = row(
        analyse(study, evolve(scores, attempts=attempts), review).means,
        arm="360m-final",
        endpoint="json-correct",
    )
    assert failed.outcome == "malformed"
    assert (mean.n_items, mean.n_scored, mean.mean, mean.bounds) == (4, 4, 0.75, (0.75, 0.75))


def test_figures_are_rounded_and_survive_storage(finished):
    analysis = analyse(*finished)
    assert storage.structure(storage.plain(analysis), Analysis, "results") == analysis
    result = row(analysis.contrasts, comparison="135m-fine-tuning", endpoint="delivery-complete").result
    assert result.mcnemar_p == 0.000488281
    assert 0 < result.interval[0] == round(result.interval[0], 6)


def test_unreviewed_tests_are_null_and_still_count_in_the_family(finished):
    tests = analyse(*finished).tests
    assert len(tests) == 8
    for test in tests[1::2]:
        assert (test.p, test.p_holm, test.cluster_p, test.cluster_p_holm, test.established) == (None,) * 5
        assert test.not_evaluated == "Not reviewed."
    assert tests[0].p_holm == pytest.approx(8 * 2 / 2**12, rel=1e-5)
    assert [test.established for test in tests[::2]] == ["better", "better", None, None]
    assert tests[0].conclusion == "Established: 135m-final is better than 135m-base."


@pytest.mark.parametrize("state", ["not_started", "exported", "imported", "locked"])
def test_no_review_figure_appears_before_unblinding_even_where_nothing_was_delivered(finished, state):
    study, scores, review = finished
    analysis = analyse(study, scores, reviewed(review, state))
    assert {(one.mean, one.n_scored) for one in analysis.means if one.endpoint.endswith("usable")} == {
        (None, 0)
    }
    assert {one.result for one in analysis.contrasts if one.endpoint.endswith("usable")} == {None}


def test_one_missing_review_holds_back_only_that_arms_figures(finished):
    study, scores, review = finished
    analysis = analyse(study, scores, reviewed(review, skip="135m-final"))
    waiting = [test for test in analysis.tests if test.p is None]
    assert [test.comparison for test in waiting] == ["135m-fine-tuning", "final-models"]
    assert "1 of 135m-final" in waiting[0].not_evaluated
    mean = row(analysis.means, arm="135m-final", endpoint="delivery-usable")
    assert (mean.mean, mean.n_scored, mean.bounds) == (None, 11, (0.916667, 1))
    assert (
        row(analysis.tests, comparison="360m-fine-tuning", endpoint="delivery-usable").established == "better"
    )


def test_mcnemar_alone_establishes_nothing_where_items_share_clusters(finished):
    study, scores, review = finished
    numbers = {}
    attempts = [
        evolve(one, cluster=str(numbers.setdefault(one.attempt.item.id, len(numbers)) % 6))
        for one in scores.attempts
    ]
    test = analyse(study, evolve(scores, attempts=attempts), review).tests[0]
    assert test.p_holm < 0.05 < test.cluster_p_holm
    assert test.established is None
    assert "items share clusters" in test.conclusion


def test_a_fractional_confirmatory_score_rests_on_the_cluster_test(finished):
    study, scores, review = finished
    halved = [
        evolve(
            one,
            verdict=evolve(
                one.verdict, scores={name: value / 2 for name, value in one.verdict.scores.items()}
            ),
        )
        for one in scores.attempts
    ]
    test = analyse(study, evolve(scores, attempts=halved), review).tests[0]
    assert (test.p, test.not_evaluated, test.established) == (None, None, "better")


def test_the_plans_method_is_the_one_used(study, finished):
    def change(plan):
        plan.update(seed=5, draws=2000, confidence=0.9)
        plan["endpoints"][-2]["weighting"] = "cluster"

    _, scores, review = finished
    attempts = [
        evolve(one, verdict=evolve(one.verdict, scores=dict.fromkeys(one.verdict.scores, n**2 % 17 / 17)))
        for n, one in enumerate(scores.attempts)
    ]
    analysis = amended(study, (study, evolve(scores, attempts=attempts), review), change)
    runs = [
        [one for one in attempts if (one.attempt.arm, one.attempt.task) == (arm, "workflow")]
        for arm in ("135m-base", "135m-final")
    ]
    values = [[one.verdict.scores["delivered"] for one in run] for run in runs]
    method = stats.Method(seed=5, draws=2000, confidence=0.9, weighting="cluster")
    expected = stats.rounding.difference(stats.compare(*values, [one.cluster for one in runs[0]], method))
    assert (
        row(analysis.contrasts, comparison="135m-fine-tuning", endpoint="delivery-complete").result
        == expected
    )
    mean = row(analysis.means, arm="135m-base", endpoint="delivery-complete").mean
    assert mean == expected.baseline_mean != pytest.approx(fmean(values[0]), abs=1e-4)


def test_a_changed_plan_is_refused(study, finished):
    edit_json(study.plan_path, lambda plan: plan.update(seed=1))
    with pytest.raises(Mismatch, match=r"changed: analysis_plan\.json"):
        analyse(study, *finished[1:])


def test_a_plan_edited_inside_the_lock_is_refused(study, finished):
    edit_json(study.lock_path, lambda lock: lock["plan"].update(confirmatory=["delivery-complete"]))
    with pytest.raises(Mismatch, match="The plan inside"):
        analyse(study, *finished[1:])


def test_a_lock_made_by_hand_around_an_unusable_plan_is_refused(study, finished):
    edit_json(study.plan_path, lambda plan: plan["endpoints"][0].update(score="bleu"))
    storage.write_json(study.lock_path, evolve(study.lock(), files=study.digests(), plan=study.plan))
    with pytest.raises(BadInput, match="no score 'bleu'"):
        analyse(study, *finished[1:])


def test_an_added_endpoint_alone_is_exploratory(study, finished):
    added = {"name": "citation-valid", "task": "citation", "score": "valid"}
    analysis = amended(study, finished, lambda plan: plan["endpoints"].append(added))
    assert {endpoint for _, endpoint in exploratory(analysis)} == {"citation-valid"}
    assert {one.endpoint for one in analysis.means if one.exploratory} == {"citation-valid"}
    assert analysis.tests == analyse(*finished).tests


def test_a_changed_comparison_stays_exploratory_after_a_later_amendment(study, finished):
    amended(study, finished, lambda plan: plan["comparisons"][-1].update(baseline="360m-base"))
    analysis = amended(study, finished, lambda plan: plan["endpoints"].pop(0))
    assert {comparison for comparison, _ in exploratory(analysis)} == {"360m-semantic-stage"}


@pytest.mark.parametrize(
    "change",
    [
        lambda plan: plan["confirmatory"].pop(),
        lambda plan: plan["comparisons"].pop(3),
        lambda plan: plan.update(confirmatory=["delivery-complete", "card-correct"]),
    ],
)
def test_changing_the_family_makes_all_its_tests_exploratory(study, finished, change):
    analysis = amended(study, finished, change)
    assert {(test.exploratory, test.established) for test in analysis.tests} == {(True, None)}
    assert analysis.tests[0].conclusion.startswith("Exploratory")
    assert not exploratory(analysis)


def test_a_changed_review_rule_touches_the_review_endpoints_and_their_family(study, finished):
    analysis = amended(study, finished, lambda plan: plan["review"].update(min_total=5))
    assert {endpoint for _, endpoint in exploratory(analysis)} == {"text-usable", "delivery-usable"}
    assert all(test.exploratory for test in analysis.tests)


def test_a_new_seed_touches_every_comparison_and_no_mean(study, finished):
    analysis = amended(study, finished, lambda plan: plan.update(seed=1))
    assert all(one.exploratory for one in analysis.contrasts)
    assert not any(one.exploratory for one in analysis.means)


def test_an_amended_protocol_makes_everything_exploratory(study, finished):
    analysis = amended(
        study, finished, lambda protocol: protocol.update(title="New"), "configs/protocol.json"
    )
    assert all(one.exploratory for one in (*analysis.means, *analysis.contrasts, *analysis.tests))
