"""A frozen report's main endpoint, as a run's result."""

from collections import Counter
from collections.abc import Mapping

from pibench.stages.analysis import ConfirmatoryTest, Contrast
from pibench.stages.infer import Tally
from pibench.stages.report import Frozen, results_of
from pibench.stages.run.result import ArmScore, Finding, RunResult
from pibench.stages.score import Scores
from pibench.stats import Difference
from pibench.study import Study
from pibench.wording import shown


def result_of(study: Study, scores: Scores, tallies: Mapping[str, Tally], made: Frozen) -> RunResult:
    """The report's path is relative to the study."""
    analysis, endpoint = results_of(study, scores).analysis, study.plan.endpoints[0]
    failures = {arm: Counter[str]() for arm in tallies}
    for one in scores.attempts:
        if one.verdict.outcome != "answered":
            failures[one.attempt.arm][one.verdict.outcome] += 1
    means = [one for one in analysis.means if one.endpoint == endpoint.name]
    tests = {test.comparison: test for test in analysis.tests}
    advice = "Answers that reach the token limit score 0. To let them end, raise --max-new-tokens."
    cut = any(some["cut_off"] or some["unfinished_thinking"] for some in failures.values())
    return RunResult(
        scoring=study.protocol.tasks[endpoint.task].scorer or scores.attempts[0].attempt.item.kind,
        endpoint=endpoint.name,
        engine=study.protocol.engine,
        n_items=means[0].n_items,
        n_clusters=means[0].n_clusters,
        confidence=study.plan.confidence,
        arms=tuple(
            ArmScore(
                arm=one.arm,
                score=one.mean or 0.0,
                failures=dict(failures[one.arm]),
                generated=tallies[one.arm].fresh,
                reused=tallies[one.arm].reused,
            )
            for one in means
        ),
        findings=tuple(
            _finding(one, one.result, tests.get(one.comparison), bool(study.protocol.trial))
            for one in analysis.contrasts
            if one.endpoint == endpoint.name and one.result
        ),
        warnings=(*made.warnings, *[advice] * cut),
        trial=study.protocol.trial,
        results_digest=made.results_digest,
        seal=made.seal,
        report=made.path.relative_to(study.root.resolve()),
    )


def _finding(contrast: Contrast, result: Difference, test: ConfirmatoryTest | None, trial: bool) -> Finding:
    exploratory = contrast.exploratory or bool(test and test.exploratory)
    adjusted = [p for p in (test.p_holm, test.cluster_p_holm) if p is not None] if test else []
    label = "Trial" if trial else "Exploratory" if exploratory else "Verdict"
    return Finding(
        baseline=contrast.baseline,
        candidate=contrast.candidate,
        difference=result.difference,
        wins=result.wins,
        losses=result.losses,
        ties=result.ties,
        interval=result.interval,
        verdict=result.verdict,
        p_holm=max(adjusted, default=None),
        established=test.established if test else None,
        exploratory=exploratory,
        conclusion=f"{label}: {_in_words(contrast, result, None if exploratory else test)}",
    )


def _in_words(contrast: Contrast, result: Difference, test: ConfirmatoryTest | None) -> str:
    if result.no_interval:
        return result.no_interval[0].lower() + result.no_interval[1:]
    if result.verdict == "inconclusive":
        reach = "a difference reliably, whatever its size"
        if result.detectable is not None:
            reach = f"a difference below about {shown(result.detectable, 'number')} reliably"
        return f"inconclusive, which does not mean equal. These items cannot show {reach}."
    if test and test.established:
        return f"{contrast.candidate} is {result.verdict} than {contrast.baseline}."
    why = "but the adjusted tests do not confirm it" if test else "which this comparison cannot establish"
    return f"{contrast.candidate} looks {result.verdict} than {contrast.baseline}, {why}."
