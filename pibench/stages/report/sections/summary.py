"""The findings in plain words, and what a reader must know before trusting them."""

from collections.abc import Iterator

from pibench.stages.analysis import Contrast
from pibench.stages.report.document import Prose, Section
from pibench.stages.report.findings import Findings
from pibench.stages.report.methods import redaction, trial, unverified
from pibench.stages.report.timeline import blinding_warnings, order_of_lock
from pibench.stages.wording import counted, listed, percent, shown

_FILES_NAMED = 5
_PHRASES = {
    "better": "Better on",
    "worse": "Worse on",
    "inconclusive": "Inconclusive on",
    "review": "Not reviewed:",
    "program": "Not evaluated:",
}


def section(findings: Findings) -> Section:
    note = (
        f"Better and worse mean that the calibrated {percent(findings.lock.plan.confidence)} interval of the "
        "difference excludes zero. Inconclusive does not mean equal. These verdicts are not adjusted for "
        "their number; only the confirmatory tests are."
    )
    return Section("verdicts", "Verdicts", [*warnings(findings), *verdicts(findings), Prose(note, "note")])


def verdicts(findings: Findings) -> Iterator[Prose]:
    contrasts = findings.results.analysis.contrasts
    for comparison in findings.lock.plan.comparisons:
        if comparison.role == "stage":
            continue
        found: dict[str, list[str]] = {key: [] for key in _PHRASES}
        for one in (one for one in contrasts if one.comparison == comparison.name):
            key = one.result.verdict if one.result else findings.endpoints[one.endpoint].source
            found[key].append(_mention(one))
        text = " ".join(f"{_PHRASES[key]} {listed(names)}." for key, names in found.items() if names)
        yield Prose(
            text,
            lead=f"{findings.marked(comparison.candidate)} against {findings.marked(comparison.baseline)}.",
        )
    if findings.results.analysis.tests:
        yield Prose(_confirmed(findings), lead="Confirmatory tests.")


def _mention(contrast: Contrast) -> str:
    result, remarks = contrast.result, []
    if result and result.verdict != "inconclusive":
        remarks.append(shown(result.difference, "signed"))
    if result and result.interval is None:
        remarks.append("too little data")
    if contrast.exploratory:
        remarks.append("exploratory")
    return contrast.endpoint + (f" ({', '.join(remarks)})" if remarks else "")


def _confirmed(findings: Findings) -> str:
    tests = findings.results.analysis.tests
    established = [
        f"{test.comparison} ({test.established} on {test.endpoint}{', exploratory' * test.exploratory})"
        for test in tests
        if test.established
    ]
    waiting = sum(test.not_evaluated is not None for test in tests)
    return (
        f"A difference is established in {len(established) or 'none'} of {counted(len(tests), 'test')}"
        + (f": {listed(established)}" if established else "")
        + (f"; {waiting} could not be evaluated." if waiting else ".")
    )


def warnings(findings: Findings) -> Iterator[Prose]:
    yield from (
        Prose(text, "warning") for text in (*trial(findings), *unverified(findings), *redaction(findings))
    )
    yield from blinding_warnings(findings.events, findings.results.review.state)
    if (order := order_of_lock(findings.events)).block == "warning":
        yield order
    for amendment in findings.lock.amendments:
        named, rest = amendment.changed[:_FILES_NAMED], len(amendment.changed[_FILES_NAMED:])
        files = listed([*named, counted(rest, "more file")] if rest else named)
        yield Prose(f"{files} changed by amendment. Reason: {amendment.reason}", "warning")
    yield from (Prose(text, "warning") for text in _idle_adapters(findings))


def _idle_adapters(findings: Findings) -> Iterator[str]:
    setups = {arm.name: findings.run.setups[arm.name] for arm in findings.study.protocol.generated_arms}
    loads = (load for session in findings.run.sessions for load in session.loads)
    changes_logits = {arm: changes for load in loads for arm, changes in load.adapter_changes_logits.items()}
    bases = {setup.weights: arm for arm, setup in setups.items() if setup.adapter is None}
    for arm, setup in setups.items():
        if setup.adapter is None:
            continue
        if changes_logits.get(arm) is False:
            yield f"The adapter of {arm} did not change the logits of its base when it was loaded."
        if setup.weights in bases and _answers_equal(findings, arm, bases[setup.weights]):
            yield f"Every output of {arm} equals that of its base, {bases[setup.weights]}. Check its adapter."


def _answers_equal(findings: Findings, arm: str, base: str) -> bool:
    groups = findings.groups
    shared = [
        task for task in findings.study.protocol.tasks if (arm, task) in groups and (base, task) in groups
    ]
    return bool(shared) and all(
        [record.text for record in ours.attempt.records] == [record.text for record in theirs.attempt.records]
        for task in shared
        for ours, theirs in zip(groups[arm, task], groups[base, task], strict=True)
    )
