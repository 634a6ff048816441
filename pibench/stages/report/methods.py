"""A paragraph for a paper's methods section."""

from collections import Counter
from collections.abc import Iterator

from pibench import stats
from pibench.stages.report.findings import Findings
from pibench.stages.report.timeline import order_of_lock
from pibench.wording import counted, listed, one_line, percent


def methods(findings: Findings) -> str:
    plan = findings.lock.plan
    sentences = [
        *trial(findings),
        _design(findings),
        *_own_scorers(findings),
        *unverified(findings),
        *redaction(findings),
        "Malformed, cut-off and over-budget answers were kept and scored as failures.",
        stats.DESCRIPTION,
        f"Intervals are at {percent(plan.confidence)}; the bootstrap used {plan.draws:,} draws "
        f"(seed {plan.seed}).",
        _family(findings),
        _review(findings),
        order_of_lock(findings.events).text,
        _amendments(findings),
        f"The results digest is {findings.results.digest}.",
    ]
    return one_line(" ".join(filter(None, sentences)))


def _design(findings: Findings) -> str:
    protocol, versions = findings.study.protocol, findings.versions
    models = dict.fromkeys(
        binding.model.source
        + (f" (revision {binding.model.revision[:12]})" if binding.model.revision else "")
        for binding in findings.study.bindings().arms.values()
    )
    tasks = {}
    for (_, task), group in findings.groups.items():
        clusters = counted(len({one.cluster for one in group}), "cluster")
        tasks[task] = f"{task} ({counted(len(group), 'item')} in {clusters})"
    if not models:
        return f"We scored outputs with pibench {versions.pibench} on {listed(list(tasks.values()))}."
    requests = (request for one in findings.scores.attempts for request in one.attempt.requests)
    decoding = protocol.decoding + " or seeded" * any(request.sampling for request in requests)
    precision = f" in {protocol.dtype}" * all(arm.backend == "huggingface" for arm in protocol.arms)
    imported = len(protocol.imported_arms)
    others = f", and {counted(imported, 'arm')} of imported outputs," * bool(imported)
    return (
        f"We evaluated {counted(len(protocol.generated_arms), 'arm')} built on "
        f"{listed(list(models))}{others} "
        f"with pibench {versions.pibench} (engine and version: {versions.numerics}; {decoding} "
        f"decoding{precision}) on {listed(list(tasks.values()))}."
    )


def trial(findings: Findings) -> Iterator[str]:
    if scope := findings.study.protocol.trial:
        yield f"This is a trial on {scope}. It shows that the setup works, and is not the study's result."
    elif any(event.kind == "trial_compared" for event in findings.events):
        yield "The results of a trial were seen before the design was final."


def _own_scorers(findings: Findings) -> Iterator[str]:
    for name, task in findings.study.protocol.tasks.items():
        if task.scorer:
            yield (
                f"Answers to {name} were scored by the authors' own function, {task.scorer}, which pibench "
                "did not audit, and which its check runs only when asked."
            )


def redaction(findings: Findings) -> Iterator[str]:
    if findings.study.protocol.redacted:
        yield (
            "This report is redacted. It holds digests in place of the questions, images and outputs, and of "
            "each output only the option that was read from it."
        )


def unverified(findings: Findings) -> Iterator[str]:
    for arm in findings.study.protocol.served_arms:
        served = findings.served_by(arm.name)
        names = sorted({one.model for one in served} - {""}) or ["no model name"]
        left_out = Counter(name for one in served for name in one.not_applied)
        yield (
            f"The answers of {arm.name} came from a server ({arm.backend} API), "
            f"which named its model {listed(names)}. "
            "That cannot be verified, and its outputs may not repeat."
        ) + "".join(
            f" Its {name} was not applied to {counted(count, 'answer')}." for name, count in left_out.items()
        )
    for arm in findings.study.protocol.imported_arms:
        yield (
            f"The outputs of {arm.name} were made elsewhere and imported, and are unverified: nothing shows "
            f"that {arm.model} wrote them, or from which prompts, or within which token limit."
        )


def _family(findings: Findings) -> str:
    tests = findings.results.analysis.tests
    if not tests:
        return "No confirmatory test was planned."
    waiting = sum(test.not_evaluated is not None for test in tests)
    rest = f", of which {waiting} could not be evaluated and remained in the family" if waiting else ""
    return f"{stats.DESCRIPTION_OF_TESTS} The family had {counted(len(tests), 'test')}{rest}."


def _review(findings: Findings) -> str:
    review = findings.results.review
    if not review.items:
        return ""
    if review.state != "unblinded":
        return "Content was not reviewed." if not review.reviewers else "Content review was not finished."
    kinds = Counter(reviewer.kind for reviewer in review.reviewers)
    who = listed(
        [counted(count, {"person": "human reviewer"}.get(kind, kind)) for kind, count in kinds.items()]
    )
    reviewed = sum(row.reviewed for row in review.coverage)
    delivered = sum(row.delivered for row in review.coverage)
    return f"The content of {reviewed:,} of {delivered:,} deliveries was scored by {who}, with arms masked."


def _amendments(findings: Findings) -> str:
    if not (amendments := findings.lock.amendments):
        return ""
    return f"{counted(len(amendments), 'amendment')} followed; the affected analyses are exploratory."
