"""`review export`: deliveries to a blinded packet, and its key."""

import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence

from attrs import frozen

from pibench import digests, disk, storage
from pibench.errors import BadInput, Mismatch
from pibench.stages.review.deliveries import Delivery, deliveries_of, is_reviewed
from pibench.stages.review.masking import MASK, Masker
from pibench.stages.review.packet import Case, Entry, packet_digest, packet_files
from pibench.stages.review.rounds import Key, Manifest, Round, latest_round, writing
from pibench.stages.score import score
from pibench.study import Study
from pibench.tasks.item import Span
from pibench.tasks.workflow import WorkflowItem

# No vowels, so no words, and no digits, so nothing that a spreadsheet would take for a number or a date.
_ID_LETTERS = "bcdfghjkmnpqrstvwxz"
_NEW_ROUND = "Start another with `pibench review export --new-round REASON`. Nothing of this one is lost."

Shown = tuple[Case, str, tuple[Span, ...]]


@frozen(kw_only=True)
class Exported:
    """`deliveries` counts identical ones once. `masked` counts each masked word."""

    round: int
    repeated: bool
    files: tuple[str, ...]
    key: str
    attempts: int
    undelivered: int
    deliveries: int
    masked: dict[str, int]


def export(study: Study, new_round: str | None = None, also_masked: Sequence[str] = ()) -> Exported:
    """Write the latest round's packet again, or start a round: the first, or one with a reason."""
    if not all(text.strip() for text in [*also_masked, *([] if new_round is None else [new_round])]):
        raise BadInput("--new-round needs a reason and --mask needs a word. Found empty text.")
    attempts = deliveries_of(score(study, is_reviewed))
    delivered = {one.digest: one for one in attempts if one.digest}
    if not delivered:
        raise BadInput(f"Nothing to review: {len(attempts)} attempts at reviewed items, and no delivery.")
    with writing(study):
        current = latest_round(study)
        if current is None or new_round:
            current, repeated = Round(study, current.number + 1 if current else 1), False
            _start(current, delivered, tuple(also_masked), new_round)
        else:
            repeated = True
            _require_same_deliveries(current, delivered)
        key = current.key()
        masker = Masker(study.protocol, also_masked or key.also_masked)
        entries = _entries(key.deliveries, _shown(delivered, masker))
        if packet_digest(entries) != current.manifest.packet:
            raise Mismatch(f"The masking or the rubric differs from that of {current.label}. {_NEW_ROUND}")
        files = {
            current.packet / name: one for name, one in packet_files(current.manifest.id, entries).items()
        }
        # A workbook that is there may have been scored in place.
        for path in files:
            if not path.exists():
                disk.write(path, files[path])
        if not current.logged("review_exported"):
            current.log("review_exported", f"{len(entries)} deliveries")
    return Exported(
        round=current.number,
        repeated=repeated,
        files=tuple(map(str, files)),
        key=str(current.secret_key_path),
        attempts=len(attempts),
        undelivered=sum(one.digest is None for one in attempts),
        deliveries=len(entries),
        masked=dict(masker.found),
    )


def _require_same_deliveries(current: Round, delivered: Mapping[str, Delivery]) -> None:
    exported = set(current.manifest.deliveries)
    if exported != delivered.keys():
        gone, new = len(exported - delivered.keys()), len(delivered.keys() - exported)
        change = f"{gone} deliveries are gone and {new} are new"
        raise Mismatch(f"The outputs changed after {current.label} was exported: {change}. {_NEW_ROUND}")


def _shown(delivered: Mapping[str, Delivery], masker: Masker) -> dict[str, Shown]:
    shown = {}
    for digest, delivery in delivered.items():
        exhibit = delivery.exhibit
        free_text = not isinstance(delivery.attempt.item, WorkflowItem)
        case = Case(
            question=exhibit.question,
            reference=exhibit.reference,
            sources=exhibit.sources,
            free_text=free_text,
        )
        shared = "\n".join([exhibit.question, *(source.text for source in exhibit.sources)])
        # Leading and trailing space is a template's habit, and would mark its arm.
        shown[digest] = (case, masker.mask((exhibit.answer or "").strip(), shared), exhibit.cited_spans)
    return shown


def _entries(behind: Mapping[str, Sequence[str]], shown: Mapping[str, Shown]) -> list[Entry]:
    """In the order of their ids, which are random: that is the shuffle."""
    contents = ((entry, *shown[behind[entry][0]]) for entry in sorted(behind))
    return [Entry(id=entry, case=case, answer=answer, cited=cited) for entry, case, answer, cited in contents]


def _start(
    new: Round, delivered: Mapping[str, Delivery], also_masked: tuple[str, ...], reason: str | None
) -> None:
    if new.folder.exists() and any(new.folder.glob("[!.]*")):
        raise BadInput(f"{new.manifest_path} is missing. Restore it, or move {new.folder} away.")
    shown = _shown(delivered, Masker(new.study.protocol, also_masked))
    alike = defaultdict(list)
    for digest, content in shown.items():
        alike[content].append(digest)
    behind: dict[str, tuple[str, ...]] = {}
    for group in alike.values():
        while (entry := _random_id()) in behind:
            continue
        behind[entry] = tuple(sorted(group))
    key = Key(salt=secrets.token_hex(16), also_masked=also_masked, deliveries=dict(sorted(behind.items())))
    entries = _entries(behind, shown)
    if new.secret_key_path.exists():
        # Its round was deleted or never finished, but its packet may be with reviewers.
        new.secret_key_path.rename(new.secret_key_path.with_suffix(f".{secrets.token_hex(4)}.json"))
    storage.write_json(new.secret_key_path, key)
    manifest = Manifest(
        id=secrets.token_hex(8),
        reason=reason,
        packet=packet_digest(entries),
        key=digests.of_file(new.secret_key_path),
        masked=sum(MASK in entry.answer for entry in entries),
        ids=tuple(key.deliveries),
        deliveries=tuple(sorted(delivered)),
    )
    storage.write_json(new.manifest_path, manifest)


def _random_id() -> str:
    return "".join(secrets.choice(_ID_LETTERS) for _ in range(10))
