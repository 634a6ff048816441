"""From an arm's bindings to its files, seen to be as bound, or to its server."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from pibench import digests
from pibench.backends import LocatedArm, ServedArm
from pibench.errors import Mismatch
from pibench.records import Setup
from pibench.stages.setups import bindings_of
from pibench.study import Study, model_files
from pibench.study.bindings import Bound
from pibench.study.model_files import Part
from pibench.study.protocol import Arm


def fetch_models(study: Study) -> int:
    """Download what is bound to the hub, and return how many models and adapters that is."""
    parts: tuple[Part, ...] = ("model", "adapter")
    bound = [(getattr(binding, part), part) for binding in bindings_of(study).values() for part in parts]
    return len({model_files.locate(study.root, one, part) for one, part in bound if one and one.revision})


def checked_folders(
    study: Study, arms: Sequence[Arm], offered: Sequence[Path] = ()
) -> dict[str, tuple[Path, Path | None]]:
    """Each arm's model and adapter folders. Hashes every file, and refuses any that is not as bound.

    An `offered` folder is used for the model whose files it holds.
    """
    hash_once = cache(model_files.hash_folder)
    problems: dict[str, None] = {}

    def checked(bound: Bound, part: Part) -> Path:
        folder = next((one for one in offered if hash_once(one, part) == bound.files), None)
        folder = folder or model_files.locate(study.root, bound, part)
        found = hash_once(folder, part)
        problems.update(dict.fromkeys(digests.differences(bound.files, found, f"{bound.source}/")))
        return folder

    folders = {
        name: (checked(one.model, "model"), checked(one.adapter, "adapter") if one.adapter else None)
        for name, one in bindings_of(study).items()
        if any(arm.name == name for arm in arms)
    }
    if unused := [one for one in offered if all(one != model for model, _ in folders.values())]:
        raise Mismatch(f"{unused[0]} does not hold the files of any bound model.", problems)
    if problems:
        advice = "Restore them, or run `pibench bind` if the change is meant."
        raise Mismatch(f"Files differ from {study.bindings_path.name}. {advice}", problems)
    return folders


def located_arms(study: Study, setups: Mapping[str, Setup], offered: Sequence[Path] = ()) -> list[LocatedArm]:
    """The local arms among `setups`."""
    arms = [arm for arm in study.protocol.local_arms if arm.name in setups]
    folders = checked_folders(study, arms, offered)
    return [
        LocatedArm(arm.name, arm.model, setups[arm.name], *folders[arm.name], study.images) for arm in arms
    ]


def served_arms(study: Study, setups: Mapping[str, Setup]) -> list[ServedArm]:
    bindings = bindings_of(study)
    return [
        ServedArm(arm.name, arm.model, setups[arm.name], bindings[arm.name].reported, study.images)
        for arm in study.protocol.served_arms
        if arm.name in setups
    ]
