"""The ordinary stages, one after another, on a study that has been written."""

from collections import Counter

from pibench import progress
from pibench.banks import read_banks
from pibench.errors import BadInput, Incomplete
from pibench.stages.bind import bind
from pibench.stages.infer import Tally, infer
from pibench.stages.init import add_replication_files
from pibench.stages.lock import lock
from pibench.stages.report import report
from pibench.stages.run.design import Draft, changes_since
from pibench.stages.run.findings import result_of
from pibench.stages.run.result import RunResult
from pibench.stages.score import finished_attempts, score
from pibench.stages.setups import require_current
from pibench.stages.verify import verify
from pibench.study import Study
from pibench.wording import listed


def carry_out(draft: Draft, machine: str) -> RunResult:
    folder, study = draft.folder, Study(draft.folder.root, own_scorer="complete")
    add_replication_files(study.root)
    bind(study)
    _lock(study, draft)
    _verify(study)
    tallies = _all_reused(study) if folder.ledger.machine == machine else None
    if tallies is None:
        folder.note(machine=None)
        tallies = infer(study, draft.order.tuning)
        folder.note(machine=machine)
    for arm, tally in tallies.items():
        progress.notice(f"{arm}: {tally.fresh:,} answers generated, {tally.reused:,} reused.")
    scores = score(study)
    return result_of(study, scores, tallies, report(study, scores=scores))


def _lock(study: Study, draft: Draft) -> None:
    before = draft.folder.lock()
    changes = listed(list(changes_since(before, study.protocol, study.digests()))) if before else ""
    if changes:
        progress.notice(f"Since the last run, {changes}. Answers to unchanged requests are reused.")
    if not draft.folder.results_seen():
        lock(study)
        return
    automatic = f"The run was repeated, and {changes or 'its options changed'}."
    if lock(study, " ".join(filter(None, [draft.order.amend, automatic]))):
        progress.notice("Results have been seen, so this is an amendment. What it touches is exploratory.")


def _verify(study: Study) -> None:
    """Other package versions than the dependency lock's are recorded in the report, and stop nothing."""
    problems = []
    for check in (check for check in verify(study) if not check.passed):
        if check.name == "versions":
            progress.notice("Some installed packages differ from lock/. `pibench verify` lists them.")
        else:
            problems += [f"{check.name}: {line}" for line in (check.summary, *check.problems)]
    if problems:
        raise BadInput("The study failed verification, so no model was run:", problems)


def _all_reused(study: Study) -> dict[str, Tally] | None:
    """`infer` would import torch to name the hardware of the reference engine, even with nothing to do."""
    try:
        require_current(study)
        counts = Counter(one.arm for one in finished_attempts(study, read_banks(study), study.records.read()))
    except Incomplete:
        return None
    return {arm: Tally(fresh=0, reused=count) for arm, count in counts.items()}
