"""Means, differences and the confirmatory tests."""

from collections.abc import Iterator, Sequence
from typing import Any

from pibench.stages.analysis import Contrast
from pibench.stages.report.document import Block, Forest, Prose, Section, Table, styled
from pibench.stages.report.findings import Findings
from pibench.wording import Style, counted, percent

_DIFFERENCES: dict[str, Style] = {
    "Endpoint": "text",
    "Comparison": "text",
    "Baseline": "number",
    "Candidate": "number",
    "Difference": "signed",
    "Calibrated interval": "interval",
    "Bootstrap interval": "interval",
    "Detectable": "number",
    "Verdict": "text",
}
_PAIRS: dict[str, Style] = {
    "Endpoint": "text",
    "Comparison": "text",
    **styled("count", "Items", "Clusters"),
    "Effective clusters": "number",
    **styled("count", "Wins", "Losses", "Ties"),
    **styled("p", "McNemar p", "Cluster p"),
}


def program(findings: Findings) -> Section:
    note = (
        "A program holds each answer against its reference, and does not judge whether the content is "
        "sound. The calibrated interval decides the verdict; the planned percentile bootstrap is too narrow "
        "with few clusters. Detectable is the smallest true difference that this study would find four "
        "times in five; a dash means that none within the possible range would do."
    )
    blocks = list(measured(findings, "program"))
    compared = any(isinstance(block, Forest) for block in blocks)
    return Section("program", "Program scores", [Prose(note, "note"), *blocks] if compared else blocks)


def measured(findings: Findings, source: str) -> Iterator[Block]:
    """Everything about the endpoints of one source: program or review."""
    names = [name for name, endpoint in findings.endpoints.items() if endpoint.source == source]
    if not names:
        return
    contrasts = [one for name in names for one in findings.results.analysis.contrasts if one.endpoint == name]
    for role in ("primary", "added", "stage"):
        if chosen := [one for one in contrasts if one.role == role]:
            yield from _differences(findings, source, role, chosen)
    yield _means(findings, source, names)
    if pairs := [_pair_row(one) for one in contrasts if one.result]:
        yield Table(f"{source}_pairs", "Wins, losses and unadjusted p-values", _PAIRS, pairs, folded=True)


def _differences(
    findings: Findings, source: str, role: str, contrasts: Sequence[Contrast]
) -> Iterator[Block]:
    title = f"{role.capitalize()} comparisons"
    if any(one.result for one in contrasts):
        caption = f"{title}, with {percent(findings.lock.plan.confidence)} intervals."
        caption += " † marks an exploratory analysis." * any(one.exploratory for one in contrasts)
        yield Forest(f"figures/forest_{source}_{role}.svg", caption, contrasts)
    rows = [_difference_row(one, source) for one in contrasts]
    reasons = (one.result.no_interval if one.result else one.not_evaluated for one in contrasts)
    # Until unblinding, the review's section opens with the one reason for all its rows.
    if source == "program" or findings.results.review.state == "unblinded":
        yield from (Prose(reason, "note") for reason in dict.fromkeys(reasons) if reason)
    if any(len(set(one.result.bootstrap_interval)) == 1 for one in contrasts if one.result):
        yield Prose("A bootstrap interval of zero width is no certainty: its clusters did not vary.", "note")
    yield Table(f"{source}_{role}", title, _DIFFERENCES, rows, folded=role == "stage")


def _label(name: str, exploratory: bool) -> str:
    return f"{name} (exploratory)" if exploratory else name


def _difference_row(contrast: Contrast, source: str) -> list[Any]:
    names = [contrast.endpoint, _label(contrast.comparison, contrast.exploratory)]
    if (one := contrast.result) is None:
        return [*names, *[None] * 6, "not reviewed" if source == "review" else "not evaluated"]
    means = [one.baseline_mean, one.candidate_mean, one.difference]
    verdict = one.verdict if one.interval else "too little data"
    return [*names, *means, one.interval, one.bootstrap_interval, one.detectable, verdict]


def _pair_row(contrast: Contrast) -> list[Any]:
    one = contrast.result
    assert one is not None
    names = [contrast.endpoint, _label(contrast.comparison, contrast.exploratory)]
    sizes = [one.n_items, one.n_clusters, one.effective_clusters]
    return [*names, *sizes, one.wins, one.losses, one.ties, one.mcnemar_p, one.cluster_p]


def _means(findings: Findings, source: str, names: Sequence[str]) -> Table:
    columns: dict[str, Style] = {"Endpoint": "text", "Arm": "text", "Mean": "number"}
    columns |= {"Items": "count", "Clusters": "count"}
    if source == "review":
        columns |= {"Known": "count", "Possible range": "interval"}
    rows = [
        [
            name,
            _label(one.arm, one.exploratory),
            one.mean,
            one.n_items,
            one.n_clusters,
            one.n_scored,
            one.bounds,
        ]
        for name in names
        for one in findings.results.analysis.means
        if one.endpoint == name
    ]
    return Table(
        f"{source}_means", "Each arm's mean", columns, [row[: len(columns)] for row in rows], folded=True
    )


def family(findings: Findings) -> Section:
    tests = findings.results.analysis.tests
    note = (
        f"Holm's adjustment runs over the {counted(len(tests), 'planned test')}; "
        "one that cannot be evaluated still counts. "
        "McNemar's test takes items as independent, so a difference is established only when the "
        "cluster test and the calibrated interval agree with it."
    )
    columns: dict[str, Style] = {"Comparison": "text", "Endpoint": "text", "Judged by": "text"}
    columns |= styled("p", "McNemar p", "McNemar Holm", "Cluster p", "Cluster Holm")
    rows = [
        [
            *(_label(one.comparison, one.exploratory), one.endpoint, findings.endpoints[one.endpoint].source),
            *(one.p, one.p_holm, one.cluster_p, one.cluster_p_holm, one.conclusion),
        ]
        for one in tests
    ]
    table = Table("tests", "The Holm family", columns | styled("text", "Conclusion"), rows)
    return Section("tests", "Confirmatory tests", [Prose(note, "note"), table] if tests else [])
