"""Imports to results: reviewers' scores combined, with coverage and agreement."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

from attrs import evolve

from pibench import digests
from pibench.stages.review.agreement import DECIMALS, agreement
from pibench.stages.review.deliveries import Delivery, deliveries_of
from pibench.stages.review.results import Agreement, Coverage, ItemReview, Reviewer, ReviewResults
from pibench.stages.review.rounds import Round, Submission, latest_round
from pibench.stages.review.rubric import NAMES
from pibench.stages.score import Scores
from pibench.study import Study
from pibench.study.plan import ReviewRule

Points = tuple[int, ...]

_COMBINE: dict[str, Callable[[list[Fraction]], Fraction]] = {
    "mean": statistics.mean,
    "median": statistics.median,
    "minimum": min,
}


class Panel:
    """Who scored what. A reviewer's later scores for a delivery replace their earlier ones."""

    def __init__(self, submissions: Sequence[Submission]) -> None:
        scored: dict[str, dict[str, Points]] = defaultdict(dict)
        latest = {}
        for submission in submissions:
            latest[submission.reviewer] = submission
            for entry, rating in submission.ratings.items():
                if rating.points is not None:
                    scored[submission.reviewer][entry] = rating.points
        self.reviewers = tuple(
            Reviewer(name=name, kind=last.kind, background=last.background, scored=len(scored[name]))
            for name, last in latest.items()
        )
        self.points: dict[str, list[Points]] = {}
        for entries in scored.values():
            for entry, points in entries.items():
                self.points.setdefault(entry, []).append(points)

    def agreement(self, rule: ReviewRule) -> tuple[Agreement, ...]:
        shared = [several for several in self.points.values() if len(several) > 1]
        units = {name: [[one[at] for one in several] for several in shared] for at, name in enumerate(NAMES)}
        units["total"] = [[sum(one) for one in several] for several in shared]
        units["usable"] = [[_usable(one, rule) for one in several] for several in shared]
        return tuple(figure for name in units if (figure := agreement(name, units[name])))


def review_results(study: Study, scores: Scores) -> ReviewResults:
    """What the latest round says of these outputs. Writes nothing, and opens no key before unblinding."""
    deliveries, latest = deliveries_of(scores), latest_round(study)
    if latest is None:
        items = tuple(map(_unscored, deliveries))
        notes = tuple(_other_rounds(study, None))
        return ReviewResults(state="not_started", items=items, coverage=_coverage(items), notes=notes)
    state, rule, panel = latest.state(), study.plan.review, Panel(latest.submissions())
    points: dict[str | None, list[Points]] = {}
    if state == "unblinded":
        behind = latest.key().deliveries
        points = {digest: panel.points.get(entry, []) for entry in behind for digest in behind[entry]}
    items = tuple(_combined(delivery, points.get(delivery.digest, []), rule) for delivery in deliveries)
    exported, present = set(latest.manifest.deliveries), {one.digest for one in deliveries if one.digest}
    return ReviewResults(
        state=state,
        items=items,
        coverage=_coverage(items),
        reviewers=panel.reviewers,
        agreement=panel.agreement(rule),
        deliveries=len(latest.manifest.ids),
        scored=len(panel.points),
        stale=len(exported - present),
        seal=digests.of_file(latest.seal_path) if state in ("locked", "unblinded") else None,
        notes=(*_caveats(latest, panel, exported, present), *_other_rounds(study, latest)),
    )


def _usable(points: Sequence[int] | Sequence[Fraction], rule: ReviewRule) -> bool:
    return sum(points) >= rule.min_total and (rule.allow_zero or all(points))


def _unscored(delivery: Delivery) -> ItemReview:
    attempt, delivered = delivery.attempt, delivery.digest is not None
    usable = None if delivered else False
    return ItemReview(
        arm=attempt.arm, task=attempt.task, item=attempt.item.id, delivered=delivered, usable=usable
    )


def _combined(delivery: Delivery, points: Sequence[Points], rule: ReviewRule) -> ItemReview:
    if not points:
        return _unscored(delivery)
    # Exact, because thirds that add up to the threshold must reach it.
    combined = [_COMBINE[rule.combine](list(map(Fraction, given))) for given in zip(*points, strict=True)]
    return evolve(
        _unscored(delivery),
        usable=_usable(combined, rule),
        dimensions={name: round(float(value), DECIMALS) for name, value in zip(NAMES, combined, strict=True)},
        total=round(float(sum(combined)), DECIMALS),
        reviewers=len(points),
    )


def _coverage(items: Sequence[ItemReview]) -> tuple[Coverage, ...]:
    groups = defaultdict(list)
    for item in items:
        groups[item.arm, item.task].append(item)
    return tuple(
        Coverage(
            arm=arm,
            task=task,
            items=len(group),
            delivered=sum(item.delivered for item in group),
            reviewed=sum(item.reviewers > 0 for item in group),
        )
        for (arm, task), group in groups.items()
    )


def _caveats(latest: Round, panel: Panel, exported: set[str], present: set[str]) -> Iterator[str]:
    if exported != present:
        yield (
            f"The outputs changed after the packet was exported. Deliveries that are gone, whose scores are "
            f"not used: {len(exported - present)}. New ones, which are unreviewed: {len(present - exported)}."
        )
    if latest.manifest.masked:
        yield f"Deliveries in which a name or a marker token was masked for review: {latest.manifest.masked}."
    if models := [reviewer.name for reviewer in panel.reviewers if reviewer.kind == "model"]:
        extent = "wholly" if len(models) == len(panel.reviewers) else "partly"
        yield f"These scores are {extent} model-labelled, by {', '.join(models)}."
    if latest.manifest.reason:
        yield f"This is round {latest.number} of the review. It was started because: {latest.manifest.reason}"


def _other_rounds(study: Study, latest: Round | None) -> Iterator[str]:
    """From the event log, so that deleting a round's folder does not hide it."""
    fates = {"review_exported": "exported", "review_locked": "locked", "unblinded": "unblinded"}
    others: dict[str, set[str]] = {}
    for event in study.events.read():
        label = event.detail.partition(":")[0]
        if event.kind in fates and label.startswith("round ") and (latest is None or label != latest.label):
            others.setdefault(label, set()).add(event.kind)
    for label, kinds in others.items():
        steps = ", ".join(fate for kind, fate in fates.items() if kind in kinds)
        yield f"The event log also records {label} of the review ({steps}). Its scores are not used."
