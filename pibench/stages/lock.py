"""Fix the data, the protocol and the analysis plan."""

from pibench import storage
from pibench.banks import read_banks
from pibench.errors import BadInput
from pibench.stages.analysis import plan_problems
from pibench.stages.imported import count_imported
from pibench.study import Study
from pibench.study.events import now
from pibench.study.lock import Amendment, Lock


def lock(study: Study, amend: str | None = None) -> list[str]:
    """Write the lock, and return the files that are new or changed in it.

    Once results have been seen, a change is an amendment and needs the reason `amend`.
    """
    banks = read_banks(study)
    if problems := plan_problems(study.plan, study.protocol, banks):
        raise BadInput(f"{study.plan_path} does not fit the study:", problems)
    count_imported(study, banks)
    with study.pinning():
        return _lock(study, amend)


def _lock(study: Study, amend: str | None) -> list[str]:
    files = study.digests()
    before = study.lock() if study.lock_path.exists() else None
    old = before.files if before else {}
    changed = sorted(name for name in files | old if files.get(name) != old.get(name))
    if not changed:
        return []
    amendments = before.amendments if before else ()
    seen = study.results_seen()
    if seen is None and amend is None:
        study.log_once("locked", ", ".join(changed))
    elif before is None:
        raise BadInput(f"There is no lock to amend. If {study.lock_path} was removed, restore it.")
    elif amend and amend.strip():
        amendments += (
            Amendment(
                at=now(),
                reason=amend,
                changed=tuple(changed),
                plan_before=before.plan,
                protocol_before=before.protocol,
            ),
        )
        study.log_once("amended", f"{len(amendments)}: {amend}")
    else:
        why = f"Results were seen at {seen.at}, so this change is an amendment. " if seen else ""
        raise BadInput(f'{why}Give its reason: `pibench lock --amend "REASON"`. Changed:', changed)
    storage.write_json(
        study.lock_path, Lock(files=files, plan=study.plan, protocol=study.protocol, amendments=amendments)
    )
    return changed
