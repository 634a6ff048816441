"""reviews/: the files of each round of review, and how far the round has come.

A round is one fixed set of deliveries. The event log, which names it by its id, decides its state.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from attrs import frozen

from pibench import digests, disk, storage
from pibench.errors import Incomplete, Mismatch
from pibench.folders import exclusive
from pibench.stages.review.results import ReviewerKind, State
from pibench.stages.review.rubric import NAMES, POINTS
from pibench.study import Study
from pibench.study.events import EventKind


@frozen(kw_only=True)
class Key:
    """The digests of the deliveries behind each id. `salt` keeps the key from being guessed by its digest."""

    format: int = 1
    salt: str
    also_masked: tuple[str, ...]
    deliveries: dict[str, tuple[str, ...]]


@frozen(kw_only=True)
class Manifest:
    """round.json. `ids` and `deliveries` are each sorted, so neither tells which goes with which.

    `packet` and `key` are digests. `masked` counts the deliveries in which something is masked.
    """

    format: int = 1
    id: str
    reason: str | None
    packet: str
    key: str
    masked: int
    ids: tuple[str, ...]
    deliveries: tuple[str, ...]


@frozen
class Rating:
    """`points` follow the rubric's order. They are null where the reviewer left only a note."""

    points: tuple[int, ...] | None
    notes: str

    def __attrs_post_init__(self) -> None:
        if self.points is not None and (len(self.points) != len(NAMES) or set(self.points) - set(POINTS)):
            raise ValueError(f"expected {len(NAMES)} scores of 0, 1 or 2, found {list(self.points)}")


@frozen(kw_only=True)
class Submission:
    """One import: a reviewer's ratings by id, and the digest of the file that they came in."""

    format: int = 1
    reviewer: str
    kind: ReviewerKind
    background: str
    file_sha256: str
    ratings: dict[str, Rating]


@frozen(kw_only=True)
class Seal:
    format: int = 1
    files: dict[str, str]


class Round:
    def __init__(self, study: Study, number: int) -> None:
        self.study = study
        self.number = number
        self.folder = study.reviews / f"round-{number}"
        self.manifest_path = self.folder / "round.json"
        self.seal_path = self.folder / "seal.json"
        self.open_key_path = self.folder / "key.json"
        self.packet = self.folder / "packet"
        self.secret_key_path = _secret(study) / f"round-{number}.key.json"

    @cached_property
    def manifest(self) -> Manifest:
        return storage.read_json(self.manifest_path, Manifest)

    @property
    def label(self) -> str:
        return f"round {self.number} ({self.manifest.id})"

    def log(self, kind: EventKind, detail: str) -> None:
        self.study.log_once(kind, f"{self.label}: {detail}")

    def logged(self, kind: EventKind) -> list[str]:
        details = (event.detail for event in self.study.events.read() if event.kind == kind)
        return [detail for detail in details if detail.startswith(self.label)]

    def import_paths(self) -> list[Path]:
        return sorted((self.folder / "imports").glob("[0-9]" * 4 + ".json"))

    def submissions(self) -> list[Submission]:
        return [storage.read_json(path, Submission) for path in self.import_paths()]

    def digests(self) -> dict[str, str]:
        """What `review lock` seals, as it is now."""
        return digests.of_files(self.folder, [self.manifest_path, *self.import_paths()])

    def state(self) -> State:
        """How far the round has come. A locked one is first checked against its seal."""
        locks = self.logged("review_locked")
        if not locks and not self.seal_path.exists():
            return "imported" if self.import_paths() else "exported"
        restore = "Restore it: scores cannot change after `pibench review lock`."
        if not self.seal_path.exists():
            raise Mismatch(f"The review was locked, but {self.seal_path} is missing. {restore}")
        if changes := digests.differences(storage.read_json(self.seal_path, Seal).files, self.digests()):
            raise Mismatch(f"{self.folder} differs from its seal. {restore}", changes)
        if not locks:
            raise Mismatch(
                f"{self.study.events.path} does not record {self.seal_path}. Restore the log or, "
                "if `pibench review lock` was interrupted, repeat it."
            )
        if not locks[0].endswith(digests.of_file(self.seal_path)):
            raise Mismatch(f"{self.seal_path} is not the seal in the event log ({locks[0]}). {restore}")
        return "unblinded" if self.logged("unblinded") else "locked"

    def key(self) -> Key:
        path = self.open_key_path if self.open_key_path.exists() else self.secret_key_path
        if not path.exists():
            raise Incomplete(
                f"The key to the review is missing: {path}. Git ignores it, so copy it from where the "
                "packet was exported."
            )
        if changes := digests.differences({path.name: self.manifest.key}, {path.name: digests.of_file(path)}):
            raise Mismatch(f"{path} is not the key that was made with the packet. Restore it.", changes)
        return storage.read_json(path, Key)


def _secret(study: Study) -> Path:
    return study.reviews / "secret"


def latest_round(study: Study) -> Round | None:
    names = (path.parent.name.removeprefix("round-") for path in study.reviews.glob("round-*/round.json"))
    numbers = [int(name) for name in names if name.isdecimal()]
    return Round(study, max(numbers)) if numbers else None


def require_round(study: Study) -> Round:
    if (latest := latest_round(study)) is None:
        raise Incomplete("The study has no review yet. Run `pibench review export`.")
    return latest


@contextmanager
def writing(study: Study) -> Iterator[None]:
    """Be the only writer of reviews/, with a folder for secrets that git ignores in any repository."""
    secret = _secret(study)
    secret.mkdir(mode=0o700, parents=True, exist_ok=True)
    with exclusive(secret):
        disk.write(secret / ".gitignore", b"*\n")
        yield


def report_files(study: Study) -> list[Path]:
    """What a copy of the study needs, beside the event log, to give the same results. No secret key."""
    if (latest := latest_round(study)) is None:
        return []
    state = latest.state()
    if state == "unblinded" and not latest.open_key_path.exists():
        raise Incomplete(f"{latest.open_key_path} is missing. Repeat `pibench review unblind`.")
    closing = {"locked": [latest.seal_path], "unblinded": [latest.seal_path, latest.open_key_path]}
    return [latest.manifest_path, *latest.import_paths(), *closing.get(state, [])]
