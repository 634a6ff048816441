"""Check everything that can be checked before a model runs."""

from collections.abc import Callable, Iterator

from attrs import frozen

from pibench import disk, environment, storage
from pibench.banks import bank_problems, read_banks
from pibench.banks.audit import validate_scorers
from pibench.errors import PibenchError, Unwritable
from pibench.stages.analysis import plan_problems
from pibench.stages.imported import count_imported
from pibench.stages.locate import checked_folders
from pibench.study import Study, model_files
from pibench.wording import counted


@frozen
class Check:
    name: str
    passed: bool
    summary: str
    problems: tuple[str, ...]


def verify(study: Study) -> Iterator[Check]:
    """Each check as it ends. One that fails does not stop the others."""
    if absent := tuple(_to_provide(study)):
        yield Check("inputs", False, "Provide these, then run `pibench bind` and `pibench lock`.", absent)
        if not study.bindings_path.exists():
            return
    for name, check in _CHECKS.items():
        try:
            summary, problems = check(study)
            yield Check(name, not problems, summary, problems)
        except Unwritable:
            raise
        except PibenchError as error:
            yield Check(name, False, error.message, error.problems)


def _to_provide(study: Study) -> Iterator[str]:
    protocol = study.protocol
    files = {task.bank: f"the bank of the task {name}" for name, task in protocol.tasks.items()}
    files |= dict.fromkeys(protocol.training, "a training set, to check that the banks do not overlap it")
    for path, role in files.items():
        if not (study.root / path).is_file():
            yield f"{study.root / path}: {role}, as JSON Lines"
    if not study.bindings_path.exists():
        for arm in protocol.arms:
            if arm.adapter and arm.adapter.startswith("data/") and not (study.root / arm.adapter).is_dir():
                files_in_it = " and ".join(model_files.ADAPTER)
                yield f"{study.root / arm.adapter}/: the adapter of {arm.name} ({files_in_it})"


_Result = tuple[str, tuple[str, ...]]


def _models(study: Study) -> _Result:
    summary = f"{counted(len(checked_folders(study, study.protocol.local_arms)), 'local arm')} as bound"
    if served := study.protocol.served_arms:
        summary += f"; {len(served)} served, which cannot be verified"
    if study.protocol.imported_arms:
        summary += f"; {count_imported(study, read_banks(study))} outputs are imported, and unverified"
    return summary, ()


def _lock(study: Study) -> _Result:
    return f"{len(study.require_locked().files)} files are as locked", ()


def _versions(study: Study) -> _Result:
    folder = study.lock_path.parent
    if not any((folder / name).exists() for name in environment.LOCK_VARIANTS):
        return "not compared, as the study has no dependency lock", ()
    if problems := environment.version_problems(folder):
        return "to run with the locked packages, use `python3 run.py` in the study", tuple(problems)
    return "the installed packages are as locked", ()


def _banks(study: Study) -> _Result:
    problems = tuple(bank_problems(study))
    return "ids, spans, references, and overlap with training", problems


def _plan(study: Study) -> _Result:
    problems = tuple(plan_problems(study.plan, study.protocol, read_banks(study)))
    comparisons = counted(len(study.plan.comparisons), "comparison")
    return f"{comparisons} on {counted(len(study.plan.endpoints), 'endpoint')}", problems


def _scorers(study: Study) -> _Result:
    audit = validate_scorers(study)
    path, content = study.audits / "package_validation.json", storage.json_bytes(audit)
    if not disk.holds(path, content):
        disk.write(path, content)
    return f"{audit.passed} of {audit.checks} checks passed", tuple(map(str, audit.failures))


_CHECKS: dict[str, Callable[[Study], _Result]] = {
    "models": _models,
    "lock": _lock,
    "versions": _versions,
    "banks": _banks,
    "plan": _plan,
    "scorers": _scorers,
}
