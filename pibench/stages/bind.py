"""Pin every arm to its exact files."""

from collections.abc import Sequence
from functools import cache

from pibench import storage
from pibench.backends import services
from pibench.errors import BadInput, PibenchError
from pibench.stages.setups import chosen_arms
from pibench.study import Study, model_files
from pibench.study.bindings import Binding, Bindings, Bound
from pibench.study.model_files import Part
from pibench.study.protocol import Arm


def bind_served(arm: Arm) -> Binding:
    reported = services.connect(arm.backend, arm.model).reported()
    return Binding(Bound(source=arm.model, revision=None, files={}), None, reported)


def bind(study: Study, only: Sequence[str] = ()) -> list[str]:
    """Write the bindings, and return the arms whose binding is new or changed.

    What is already pinned to a hub commit stays pinned until the protocol names another revision.
    With `only`, the other arms stay as they were bound.
    """
    with study.pinning():
        return _bind(study, only)


def _bind(study: Study, only: Sequence[str]) -> list[str]:
    before = study.bindings().arms if study.bindings_path.exists() else {}
    pinned = {
        (bound.source, bound.asked_for): bound
        for binding in before.values()
        for bound in (binding.model, binding.adapter)
        if bound and bound.revision
    }

    @cache
    def bound_to(source: str, revision: str | None, part: Part) -> Bound:
        return pinned.get((source, revision)) or model_files.bind(study.root, source, revision, part)

    chosen, problems = chosen_arms(study, only), []
    arms = {arm.name: before[arm.name] for arm in study.protocol.generated_arms if arm.name in before}
    for arm in chosen:
        try:
            if arm.served:
                arms[arm.name] = bind_served(arm)
                continue
            adapter = bound_to(arm.adapter, arm.adapter_revision, "adapter") if arm.adapter else None
            arms[arm.name] = Binding(bound_to(arm.model, arm.revision, "model"), adapter)
        except PibenchError as error:
            problems += [f"{arm.name}: {line}" for line in error.lines()]
    if problems:
        raise BadInput("Nothing was bound:", problems)
    changed = [name for name in arms | before if arms.get(name) != before.get(name)]
    if changed or not study.bindings_path.exists():
        study.log_once("bound", ", ".join(changed))
        storage.write_json(study.bindings_path, Bindings(arms=arms))
    return changed
