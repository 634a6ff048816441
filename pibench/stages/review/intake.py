"""`review import`: a reviewer's file to a stored submission."""

import re
import reprlib
from collections.abc import Sequence
from pathlib import Path
from typing import cast, get_args

from attrs import evolve, frozen

from pibench import digests, storage
from pibench.errors import BadInput
from pibench.stages.review.results import Agreement, Reviewer, ReviewerKind
from pibench.stages.review.rounds import Rating, Round, Submission, require_round, writing
from pibench.stages.review.rubric import NAMES
from pibench.stages.review.tally import Panel
from pibench.study import Study
from pibench.tables import Row, Table, read_table
from scoring.characters import normalised

# The version of the file that the page saves. A spreadsheet has no such column.
_FORMAT = "1"
# A spreadsheet or a data frame may save 2 as 2.0 or 2,00.
_POINTS = re.compile(r"([012])([.,]0+)?")


@frozen(kw_only=True)
class Imported:
    """`changed` counts the reviewer's earlier scores that were replaced. `stored` is None for a repeat."""

    reviewer: Reviewer
    stored: str | None
    changed: int
    scored: int
    deliveries: int
    agreement: tuple[Agreement, ...]


def import_scores(
    study: Study, path: Path, reviewer: str = "", kind: str = "", background: str = ""
) -> Imported:
    """The last three say who reviewed, where the file does not."""
    rule, current = study.plan.review, require_round(study)
    with writing(study):
        if current.state() in ("locked", "unblinded"):
            raise BadInput(f"The review is locked ({current.label}), so its scores cannot change.")
        earlier = current.submissions()
        table = read_table(path, required=("id", *NAMES))
        given = {"reviewer": reviewer, "reviewer_kind": kind, "background": background}
        new = _submission(table, current, given, earlier)
        own = [one for one in earlier if one.reviewer == new.reviewer]
        stored = None if own and own[-1] == new else _store(current, new)
    before, panel = Panel(own).points, Panel([*earlier, new])
    return Imported(
        reviewer=next(one for one in panel.reviewers if one.name == new.reviewer),
        stored=stored,
        changed=sum(before.get(entry, points) != points for entry, points in Panel([new]).points.items()),
        scored=len(panel.points),
        deliveries=len(current.manifest.ids),
        agreement=panel.agreement(rule),
    )


def _store(current: Round, new: Submission) -> str:
    number = max((int(path.stem) for path in current.import_paths()), default=0) + 1
    path = current.folder / "imports" / f"{number:04d}.json"
    scored = len(Panel([new]).points)
    current.log("review_imported", f"{path.name}, {scored} scored by {new.reviewer} ({new.kind})")
    storage.write_json(path, new)
    return str(path)


def _submission(
    table: Table, current: Round, given: dict[str, str], earlier: Sequence[Submission]
) -> Submission:
    if newer := {row.cells.get("format", "") for row in table.rows} - {"", _FORMAT}:
        raise BadInput(
            f"{table.path} has format {min(newer)}, and this pibench reads {_FORMAT}. Upgrade pibench."
        )
    problems: list[str] = []
    name, kind, background = (_stated(table, column, option, problems) for column, option in given.items())
    kind = kind.lower()
    if not name:
        problems.append("reviewer: no name. Give --reviewer NAME.")
    if kind not in get_args(ReviewerKind):
        problems.append(f"reviewer_kind: expected person or model, found {kind!r}. Give --kind.")
    known = next((one for one in reversed(earlier) if one.reviewer.casefold() == name.casefold()), None)
    if known and kind in get_args(ReviewerKind) and kind != known.kind:
        problems.append(
            f"reviewer_kind: {known.reviewer} was imported as a {known.kind}, and is now a {kind}."
        )
    ratings = _ratings(table, current, problems)
    if problems:
        raise BadInput(f"Nothing was imported from {table.path}:", problems)
    new = Submission(
        reviewer=name,
        kind=cast(ReviewerKind, kind),
        background=background,
        file_sha256=digests.of_file(table.path),
        ratings=ratings,
    )
    return evolve(new, reviewer=known.reviewer, background=background or known.background) if known else new


def _stated(table: Table, column: str, option: str, problems: list[str]) -> str:
    """The one value that the option and the column's filled cells agree on."""
    texts = [option, *(row.cells.get(column, "") for row in table.rows)]
    tidy = (normalised("NFC", " ".join(text.split())) for text in texts)
    values = list({text.casefold(): text for text in tidy if text}.values())
    if len(values) > 1:
        found = ", ".join(map(reprlib.repr, values[:5]))
        problems.append(f"{column}: expected one value in the file and the options, found {found}.")
    return values[0] if values else ""


def _ratings(table: Table, current: Round, problems: list[str]) -> dict[str, Rating]:
    ids, before = set(current.manifest.ids), len(problems)
    rows = [(row["id"].strip().lower(), row) for row in table.rows]
    if rows and ids.isdisjoint(entry for entry, _ in rows):
        problems.append(f"id: none is in the packet of {current.label}. Is it from another study or round?")
        return {}
    ratings: dict[str, Rating] = {}
    for entry, row in rows:
        points, notes = _points(row, problems), row.cells.get("notes", "").strip()
        if points is None and not notes:
            continue
        if entry not in ids:
            problems.append(f"line {row.line}, id: {reprlib.repr(entry)} is not in the packet.")
        above = ratings.get(entry, Rating(None, ""))
        if points and above.points and points != above.points:
            problems.append(
                f"line {row.line}, id: {entry} has different scores on an earlier line. Keep one."
            )
        ratings[entry] = Rating(points or above.points, "\n".join(filter(None, [above.notes, notes])))
    if len(problems) == before and not any(rating.points for rating in ratings.values()):
        problems.append("No delivery is scored. Was the file saved after scoring?")
    return dict(sorted(ratings.items()))


def _points(row: Row, problems: list[str]) -> tuple[int, ...] | None:
    # NFKC, for the full-width digits that a Chinese or Japanese keyboard types.
    texts = {name: normalised("NFKC", row[name]).strip() for name in NAMES}
    if not any(texts.values()):
        return None
    points = []
    for name, text in texts.items():
        if match := _POINTS.fullmatch(text):
            points.append(int(match[1]))
        else:
            found = reprlib.repr(text) if text else "an empty cell. Score all five dimensions, or none"
            problems.append(f"line {row.line}, {name}: expected 0, 1 or 2, found {found}.")
    return tuple(points) if len(points) == len(NAMES) else None
