"""`run` and its dry run. With nothing left to do, no model library, statistics or plotting is imported."""

from attrs import evolve

from pibench import digests, environment, folders, progress
from pibench.banks.own_scorer import Function
from pibench.collector import collecting_rarely
from pibench.stages.run.design import Draft, draft
from pibench.stages.run.folder import Folder
from pibench.stages.run.order import Order, taking
from pibench.stages.run.result import Estimate, RunResult
from pibench.study.protocol import Engine
from pibench.tasks.custom import CustomItem
from pibench.wording import one_line


@taking(Order)
@collecting_rarely()
def run(order: Order) -> RunResult:
    """Make a study from a table of questions, take it to its report, and say what it found.

    Repeating the call resumes. docs/run.md describes the options.
    """
    drafted = _drafted(order)
    folder, engine = drafted.folder, drafted.engine(lambda source: source.fetched)
    contents = drafted.contents(engine)
    if folder.changes(contents):
        _try_scorer(drafted)
    machine = _machine(order, engine)
    with folders.exclusive(folder.root):
        folder.write(contents)
        folder.link(drafted.arms.links)
        folder.note(model_digests=drafted.arms.model_digests)
        result = _standing_result(folder, machine)
        if result is None:
            from pibench.stages.run.steps import carry_out

            result = carry_out(drafted, machine)
            folder.note(result=result, state=folder.state(result.report))
    return evolve(result, report=folder.root.resolve() / result.report)


@taking(Order)
@collecting_rarely()
def dry_run(order: Order) -> Estimate:
    """Check what `run` would be given, and count its items, tokens and memory. Writes nothing."""
    drafted = _drafted(order)
    _try_scorer(drafted)
    from pibench.stages.run.estimate import estimate

    expected = estimate(drafted)
    drafted.folder.changes(drafted.contents(expected.engine))
    return expected


def _drafted(order: Order) -> Draft:
    drafted = draft(order)
    for note in drafted.questions.notes:
        progress.notice(one_line(note))
    return drafted


def _try_scorer(drafted: Draft) -> None:
    """A function that cannot run should say so before any model does."""
    if drafted.scorer and isinstance(item := drafted.items[0], CustomItem):
        Function(drafted.scorer.source, drafted.scorer.name)(item, item.reference)


def _machine(order: Order, engine: Engine) -> str:
    threads = order.tuning.threads if engine == "reference" else None
    return digests.of_value([environment.describe(), order.device, threads])


def _standing_result(folder: Folder, machine: str) -> RunResult | None:
    ledger = folder.ledger
    if (
        ledger.result is None
        or ledger.machine != machine
        or ledger.state != folder.state(ledger.result.report)
    ):
        return None
    arms = tuple(evolve(one, generated=0, reused=one.generated + one.reused) for one in ledger.result.arms)
    reused = sum(one.reused for one in arms)
    progress.notice(f"Nothing has changed: all {reused:,} answers are reused, and the report stands.")
    return evolve(ledger.result, arms=arms)
