"""The sections of a report, in order. On the page, the items stand between the front and the back."""

from pibench.stages.report.document import Section
from pibench.stages.report.findings import Findings
from pibench.stages.report.sections import cost, diagrams, process, provenance, review, scores, summary


def front(findings: Findings) -> list[Section]:
    makers = (
        summary.section,
        scores.program,
        diagrams.section,
        review.section,
        scores.family,
        process.outcomes,
        process.steps,
    )
    return [section for make in makers if (section := make(findings)).blocks]


def back(findings: Findings) -> list[Section]:
    return [make(findings) for make in (cost.section, provenance.history, provenance.setup, provenance.proof)]
