"""The findings in plain words, and what a reader must know before trusting them."""

from collections import Counter
from collections.abc import Iterator

from pibench.stages.analysis import Contrast
from pibench.stages.report.document import Prose, Section, Table, styled
from pibench.stages.report.findings import Findings
from pibench.stages.report.methods import redaction, trial, unverified
from pibench.stages.report.timeline import blinding_warnings, order_of_lock
from pibench.tasks import KINDS
from pibench.wording import counted, listed, percent, shown

# With so few endpoints, a verdict has room for the means and the interval.
_FEW_ENDPOINTS = 2
_STOPPED = ("cut_off", "unfinished_thinking")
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
    blocks = [*warnings(findings), *verdicts(findings), *_token_limit(findings)]
    blocks += [Prose(note, "note")] * bool(findings.lock.plan.comparisons)
    return Section("verdicts", "Verdicts", [*blocks, _endpoints(findings)])


def _token_limit(findings: Findings) -> Iterator[Prose]:
    counts, totals = Counter[str](), Counter[str]()
    for (arm, _), group in findings.groups.items():
        counts[arm] += sum(one.verdict.outcome in _STOPPED for one in group)
        totals[arm] += len(group)
    if arms := [f"{count:,} of {totals[arm]:,} for {arm}" for arm, count in counts.items() if count]:
        yield Prose(f"Some answers reached the token limit, and are failures: {listed(arms)}.")


def _endpoints(findings: Findings) -> Table:
    kinds = {task: {one.attempt.item.kind for one in group} for (_, task), group in findings.groups.items()}
    rows = []
    for one in findings.endpoints.values():
        covered = sorted(filter(one.covers, kinds[one.task]))
        meanings = (KINDS[kind].meanings.get(one.score, "reviewers find it usable") for kind in covered)
        meaning = "; or ".join(dict.fromkeys(meanings))
        rows.append([one.name, meaning, one.task, ", ".join(covered), one.score, one.source, one.weighting])
    headings = ("Endpoint", "An answer scores 1 if", "Task", "Kinds of item", "Score", "Judged by")
    columns = styled("text", *headings, "Equal weight for each")
    return Table("endpoints", "What each endpoint measures", columns, rows, folded=len(rows) > _FEW_ENDPOINTS)


def verdicts(findings: Findings) -> Iterator[Prose]:
    contrasts = findings.results.analysis.contrasts
    for comparison in findings.lock.plan.comparisons:
        if comparison.role == "stage":
            continue
        found: dict[str, list[str]] = {key: [] for key in _PHRASES}
        own = [one for one in contrasts if one.comparison == comparison.name]
        for one in own:
            key = one.result.verdict if one.result else findings.endpoints[one.endpoint].source
            found[key].append(_mention(one, len(own) <= _FEW_ENDPOINTS))
        text = " ".join(f"{_PHRASES[key]} {listed(names)}." for key, names in found.items() if names)
        yield Prose(
            text,
            lead=f"{findings.marked(comparison.candidate)} against {findings.marked(comparison.baseline)}.",
        )
    if not contrasts:
        yield from _means(findings)
    if findings.results.analysis.tests:
        yield Prose(_confirmed(findings), lead="Confirmatory tests.")


def _means(findings: Findings) -> Iterator[Prose]:
    for arm in findings.study.protocol.arms:
        means = [
            f"{one.endpoint} {shown(one.mean, 'number')} on {counted(one.n_items, 'item')}"
            for one in findings.results.analysis.means
            if one.arm == arm.name
        ]
        if means:
            yield Prose(f"Compared with no other arm: {listed(means)}.", lead=f"{findings.marked(arm.name)}.")


def _mention(contrast: Contrast, in_full: bool) -> str:
    result, remarks = contrast.result, []
    if result and in_full:
        means = (shown(mean, "number") for mean in (result.candidate_mean, result.baseline_mean))
        remarks.append(f"{' against '.join(means)} on {counted(result.n_items, 'item')}")
        interval = f" {shown(result.interval, 'interval')}" * bool(result.interval)
        remarks.append(f"difference {shown(result.difference, 'signed')}{interval}")
    elif result and result.verdict != "inconclusive":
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
    share = f"{len(established)} of {counted(len(tests), 'test')}"
    return (
        f"A difference is established in {share}"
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
    if amendments := findings.lock.amendments:
        reasons = " ".join(dict.fromkeys(one.reason for one in amendments))
        text = f"{counted(len(amendments), 'amendment')} came after results were seen. Reason: {reasons}"
        yield Prose(text, "warning")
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
