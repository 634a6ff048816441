"""What reviewers made of the content."""

from collections.abc import Iterator

import attrs

from pibench.stages.report.document import Block, Prose, Section, Table, styled
from pibench.stages.report.findings import Findings
from pibench.stages.report.sections.scores import measured
from pibench.stages.review import ReviewResults
from pibench.wording import Style

_STATES = {
    "not_started": "Not reviewed. Nobody has judged the content of these answers.",
    "exported": "Not reviewed yet. A packet was exported, and no scores have come back.",
    "imported": "Not reviewed yet. Scores have come back, and stay hidden until they are unblinded.",
    "locked": "Not reviewed yet. The scores are locked, and stay hidden until they are unblinded.",
    "unblinded": "The scores were locked before the arms were revealed.",
}


def section(findings: Findings) -> Section:
    review, rule = findings.results.review, findings.lock.plan.review
    usable = (
        f"A delivery is usable with a total of at least {rule.min_total}"
        f"{'' if rule.allow_zero else ' and no zero'}, taking the {rule.combine} of its reviewers' scores. "
        "An item without a delivery is not usable. An unreviewed delivery has no score, which is not a zero."
    )
    blocks = [
        Prose(_STATES[review.state]),
        *map(Prose, review.notes),
        Prose(usable, "note"),
        *_reviewing(review),
        *measured(findings, "review"),
    ]
    return Section("review", "Content review", blocks if review.items else [])


def _reviewing(review: ReviewResults) -> Iterator[Block]:
    columns: dict[str, Style] = {"Arm": "text", "Task": "text"}
    columns |= styled("count", "Items", "Delivered", "Reviewed")
    yield Table("review_coverage", "Coverage", columns, [attrs.astuple(row) for row in review.coverage])
    if review.reviewers:
        columns = {"Name": "text", "Person or model": "text", "Background": "text", "Scored": "count"}
        yield Table("reviewers", "Reviewers", columns, [attrs.astuple(row) for row in review.reviewers])
    if review.agreement:
        columns = {
            "On": "text",
            "Deliveries": "count",
            "Krippendorff alpha": "number",
            "Equal pairs": "number",
        }
        yield Table(
            "review_agreement", "Agreement", columns, [attrs.astuple(row) for row in review.agreement]
        )
    elif review.state == "unblinded":
        yield Prose("No delivery was scored by two reviewers, so there is no figure for agreement.", "note")
    if review.seal:
        yield Prose(f"The seal of the reviewers' scores is {review.seal}.", "note")
