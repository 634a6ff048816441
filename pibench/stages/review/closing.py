"""`review lock` and `review unblind`."""

from attrs import frozen

from pibench import digests, storage
from pibench.errors import BadInput, Incomplete
from pibench.stages.review.deliveries import is_reviewed
from pibench.stages.review.results import ReviewResults
from pibench.stages.review.rounds import Round, Seal, require_round, writing
from pibench.stages.review.tally import Panel, review_results
from pibench.stages.score import score
from pibench.study import Study


@frozen(kw_only=True)
class Locked:
    seal: str
    scored: int
    deliveries: int


def lock(study: Study, partial: bool = False) -> Locked:
    """Seal the latest round's scores. With `partial`, deliveries may stay unscored, for good."""
    current = require_round(study)
    with writing(study):
        scored, deliveries = len(Panel(current.submissions()).points), len(current.manifest.ids)
        if not current.logged("review_locked"):
            _seal(current, scored, deliveries, partial)
        current.state()
    return Locked(seal=digests.of_file(current.seal_path), scored=scored, deliveries=deliveries)


def _seal(current: Round, scored: int, deliveries: int, partial: bool) -> None:
    # A seal that is there but not logged was left by an interrupted lock, and is kept as it is.
    if not current.seal_path.exists():
        if not scored:
            raise Incomplete("There are no scores to lock. Run `pibench review import FILE`.")
        if scored < deliveries and not partial:
            raise Incomplete(
                f"Only {scored} of {deliveries} deliveries are scored, and a lock is final. Import the rest, "
                "or give --partial: tests that need an unscored delivery are then never evaluated."
            )
        storage.write_json(current.seal_path, Seal(files=current.digests()))
    current.log(
        "review_locked", f"{scored} of {deliveries} scored, seal {digests.of_file(current.seal_path)}"
    )


def unblind(study: Study) -> ReviewResults:
    """Put the key beside the sealed scores."""
    current = require_round(study)
    with writing(study):
        state = current.state()
        if state not in ("locked", "unblinded"):
            raise BadInput("The review is not locked, so it stays blind. Run `pibench review lock` first.")
        # The rule for "usable" must be fixed before anyone sees what it gives.
        study.require_locked()
        key, scores = current.key(), score(study, is_reviewed)
        # Logged first, so that a crash cannot leave the key open with no record of it.
        if state == "locked":
            current.log("unblinded", f"key {current.manifest.key}")
        storage.write_json(current.open_key_path, key)
    return review_results(study, scores)
