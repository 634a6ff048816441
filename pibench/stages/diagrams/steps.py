"""From an order to its CSV and report. The work is kept in a study inside the output folder."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import attrs
from attrs import frozen

from pibench import disk, folders, progress
from pibench.banks import read_banks
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.stages.bind import bind
from pibench.stages.diagrams import files, pictures
from pibench.stages.diagrams.items import Selection
from pibench.stages.diagrams.ledger import Ledger, extended, path_of, read_ledgers, require_same_model
from pibench.stages.diagrams.order import DEFAULT_MODEL, DEFAULT_REVISION, Order
from pibench.stages.diagrams.sheet import Sheet
from pibench.stages.diagrams.study import write_study
from pibench.stages.infer import infer
from pibench.stages.lock import lock
from pibench.stages.report import report
from pibench.stages.score import planned_attempts
from pibench.study import Study
from pibench.study.protocol import LOCAL_BACKENDS, Arm
from pibench.tasks.diagram import DiagramItem
from pibench.tasks.item import Verdict

STUDY_FOLDER = "pibench-diagrams"
SHIPPED = Path(__file__).parent / "sample"
_MISSING_NAMED = 10


@frozen(kw_only=True)
class Accuracy:
    tool: str
    trials: int
    correct: int
    unparsed: int


@frozen(kw_only=True)
class Result:
    """`accuracies` and `missing` are of what this command asked for.

    The report has all that the folder holds.
    """

    model: str
    accuracies: tuple[Accuracy, ...]
    missing: int
    fresh: int
    reused: int
    warnings: list[str]
    csv: Path
    redacted: bool
    seal: str
    report: Path


def diagrams(order: Order, tuning: Tuning) -> Result:
    root, arm = order.output_dir / STUDY_FOLDER, _arm(order)
    with folders.exclusive(root):
        # It holds the questions in the clear.
        disk.write(root / ".gitignore", b"*\n")
        sheet, ledgers = Sheet(order.output_dir / f"{arm.name}.csv"), read_ledgers(root)
        ledger, selection = _planned(order, root, arm, ledgers, sheet)
        study = _study(order, root, ledgers | {arm.name: ledger}, arm.name)
        try:
            tally = infer(study, tuning, only=[arm.name])[arm.name]
        finally:
            verdicts = _verdicts(study, arm.name)
            _fill(sheet, order, ledger, selection, verdicts)
        attrs.evolve(ledger, finished=True).save(root)
        redacted = study.protocol.private if order.redact is None else order.redact
        made = report(study, redact=redacted)
    return Result(
        model=arm.name,
        accuracies=tuple(_accuracies(selection.items, verdicts)),
        missing=len(selection.missing),
        fresh=tally.fresh,
        reused=tally.reused,
        warnings=made.warnings,
        csv=sheet.path,
        redacted=redacted,
        seal=made.seal,
        report=made.path,
    )


def _arm(order: Order) -> Arm:
    """A local model is linked into the study, so that no report holds a path of this machine."""
    backend = order.chosen_backend()
    pinned = order.model_path == DEFAULT_MODEL and backend in LOCAL_BACKENDS
    model = f"models/{order.model_name}" if order.folder else order.model_path
    return Arm(
        name=order.model_name, backend=backend, model=model, revision=DEFAULT_REVISION if pinned else None
    )


def _data(order: Order) -> Path:
    if order.data_dir or order.password or files.holds_diagrams(Path("data")):
        return order.data_dir or Path("data")
    progress.notice("There is no data/ folder with diagrams here, so the shipped sample is used.")
    return SHIPPED


def _planned(
    order: Order, root: Path, arm: Arm, ledgers: Mapping[str, Ledger], sheet: Sheet
) -> tuple[Ledger, Selection]:
    data = _data(order)
    ledger = Ledger(
        number=max((one.number + 1 for one in ledgers.values()), default=0),
        arm=arm,
        settings=order.settings,
        on_sample=data == SHIPPED,
        private=False,
    )
    before = ledgers.get(arm.name)
    if before is None:
        sheet.keep_a_copy()
    elif before.finished or sheet.path.exists():
        require_same_model(before, ledger)
        ledger = before
    else:  # An attempt that got no answer, as with a wrong backend, commits the model to nothing.
        ledger = attrs.evolve(ledger, number=before.number)
    store = partial(
        pictures.prepared,
        longest_side=order.settings.max_pixels,
        images=root / "data/images",
        notes=root / "prepared",
    )
    with files.opened(data, order.password) as diagrams:
        selection = Selection(order, diagrams, store)
    for one in selection.missing[:_MISSING_NAMED]:
        progress.notice(f"Missing, and not asked: {one.diagram}, {one.what}.")
    ledger, stale = extended(ledger, selection)
    if stale:
        progress.notice(
            f"The question or diagram of {len(stale):,} earlier trials has changed. Those are dropped."
        )
        for item in stale:
            sheet.enter(arm.name, item, None)
        sheet.write()
    return attrs.evolve(ledger, private=ledger.private or bool(order.password or order.redact)), selection


def _study(order: Order, root: Path, ledgers: Mapping[str, Ledger], name: str) -> Study:
    if order.folder:
        _link(root / ledgers[name].arm.model, order.folder)
    ledgers[name].save(root)
    for other in (other for other, ledger in ledgers.items() if not ledger.finished and other != name):
        progress.notice(
            f"{other} is unfinished and is left out. Repeat its command, or remove {path_of(root, other)}."
        )
    reported = [one for other, one in ledgers.items() if one.finished or other == name]
    # The images of a model that is left out are in the study too.
    study = write_study(root, reported, order.device, any(one.private for one in ledgers.values()))
    used = {item.image for ledger in ledgers.values() for item in ledger.items}
    for path in study.images.glob("*"):
        if path.name not in used:
            path.unlink()
    bind(study, [name])
    lock(study, f"Trials of {name} were added." if study.results_seen() else None)
    return study


def _link(link: Path, folder: Path) -> None:
    if link.exists() and link.resolve() != folder:
        raise BadInput(
            f"Another model named {folder.name}, {link.resolve()}, has been run here. "
            "Name another --output_dir."
        )
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(folder)


def _verdicts(study: Study, name: str) -> dict[str, Verdict]:
    """Of the items that have an answer so far."""
    if not study.run_path.exists() or name not in (setups := study.run().setups):
        return {}
    records, verdicts = {record.request: record for record in study.records.read()}, {}
    for attempt in planned_attempts(study, read_banks(study), {name: setups[name]}):
        attempt.catch_up(records)
        if attempt.request is None:
            verdicts[attempt.item.id] = attempt.item.score(attempt.trail)
    return verdicts


def _fill(
    sheet: Sheet, order: Order, ledger: Ledger, selection: Selection, verdicts: Mapping[str, Verdict]
) -> None:
    if not verdicts:
        return
    for item in ledger.items:
        verdict = verdicts.get(item.id)
        sheet.enter(ledger.arm.name, item, bool(verdict.scores["correct"]) if verdict else None)
    if order.remarks:
        sheet.remark(selection.items, order.remarks)
    sheet.write()


def _accuracies(items: Sequence[DiagramItem], verdicts: Mapping[str, Verdict]) -> list[Accuracy]:
    by_tool: dict[str, list[Verdict]] = {}
    for item in items:
        by_tool.setdefault(item.tool, []).append(verdicts[item.id])
    return [
        Accuracy(
            tool=tool,
            trials=len(some),
            correct=sum(bool(one.scores["correct"]) for one in some),
            unparsed=sum(one.outcome != "answered" for one in some),
        )
        for tool, some in by_tool.items()
    ]
