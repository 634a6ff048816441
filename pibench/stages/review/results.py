"""What a review found, as the statistics and the report see it."""

from typing import Literal

from attrs import frozen

State = Literal["not_started", "exported", "imported", "locked", "unblinded"]
ReviewerKind = Literal["person", "model"]


@frozen(kw_only=True)
class ItemReview:
    """One arm's attempt at one item, with its reviewers' scores combined as the plan says.

    Without a delivery `usable` is False, by rule. With one it is None until scored and unblinded.
    """

    arm: str
    task: str
    item: str
    delivered: bool
    usable: bool | None
    dimensions: dict[str, float] | None = None
    total: float | None = None
    reviewers: int = 0


@frozen(kw_only=True)
class Coverage:
    """`reviewed` counts the deliveries that have scores. It is 0 until unblinding."""

    arm: str
    task: str
    items: int
    delivered: int
    reviewed: int


@frozen(kw_only=True)
class Reviewer:
    name: str
    kind: ReviewerKind
    background: str
    scored: int


@frozen(kw_only=True)
class Agreement:
    """On one dimension, `total` or `usable`, over the deliveries that several reviewers scored.

    `alpha` is Krippendorff's, or None where nothing varies. `exact` is the share of equal pairs of scores.
    """

    on: str
    deliveries: int
    alpha: float | None
    exact: float


@frozen(kw_only=True)
class ReviewResults:
    """The latest round. `deliveries`, `scored` and `stale` count the distinct deliveries in its packet.

    A stale one is no longer among the study's outputs. `notes` are sentences that a report must show.
    """

    state: State
    items: tuple[ItemReview, ...]
    coverage: tuple[Coverage, ...]
    reviewers: tuple[Reviewer, ...] = ()
    agreement: tuple[Agreement, ...] = ()
    deliveries: int = 0
    scored: int = 0
    stale: int = 0
    seal: str | None = None
    notes: tuple[str, ...] = ()
