"""From an arm's bindings to its identity, and to folders that are seen to match it."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import attrs

from pibench import digests
from pibench.backends import LocatedArm
from pibench.errors import Incomplete, Mismatch
from pibench.records import Numerics, Setup
from pibench.study import Study, model_files
from pibench.study.bindings import Binding, Bound
from pibench.study.model_files import Part, digest_of
from pibench.study.protocol import Arm


def setup_of(arm: Arm, binding: Binding, context_tokens: int | None, numerics: Numerics) -> Setup:
    """A tokenizer or template saved beside an adapter is the one it was trained with, so it counts too."""
    model = binding.model.files
    adapter = binding.adapter.files if binding.adapter else {}
    return Setup(
        weights=digest_of(model, model_files.WEIGHTS),
        config=digest_of(model, model_files.CONFIG),
        tokenizer=digest_of(model | adapter, model_files.TOKENIZER),
        template=digest_of(model | adapter, model_files.TEMPLATE),
        adapter=digest_of(adapter, model_files.ADAPTER) if adapter else None,
        template_options=arm.template_options,
        context_tokens=context_tokens,
        numerics=numerics,
    )


def _names(bound: Bound | None) -> tuple[str | None, str | None]:
    return (bound.source, bound.asked_for) if bound else (None, None)


def bindings_of(study: Study) -> dict[str, Binding]:
    """The bindings, provided that they are those of the protocol's arms."""
    bindings, arms = study.bindings().arms, {arm.name: arm for arm in study.protocol.generated_arms}
    problems = [f"{name}: bound, but not in the protocol" for name in bindings if name not in arms]
    for name, arm in arms.items():
        if name not in bindings:
            problems.append(f"{name}: not bound")
            continue
        asked = {"model": (arm.model, arm.revision), "adapter": (arm.adapter, arm.adapter_revision)}
        for part, wanted in asked.items():
            if (found := _names(getattr(bindings[name], part))) != wanted:
                problems.append(f"{name}: the protocol's {part} and revision are {wanted}, bound are {found}")
    if problems:
        raise Mismatch("The bindings do not match the protocol. Run `pibench bind`.", problems)
    return bindings


def setups_of(study: Study, numerics: Numerics) -> dict[str, Setup]:
    bindings, context = bindings_of(study), study.protocol.context_tokens
    return {
        arm.name: setup_of(arm, bindings[arm.name], context, numerics)
        for arm in study.protocol.generated_arms
    }


def what_changed(before: Setup, after: Setup) -> list[str]:
    return [
        field.name
        for field in attrs.fields(Setup)
        if getattr(before, field.name) != getattr(after, field.name)
    ]


def require_current(study: Study) -> None:
    """Refuse a run of other models or settings than the study now names. It may come from another machine."""
    bindings, ran, protocol = bindings_of(study), study.run().setups, study.protocol
    problems = []
    for arm in protocol.generated_arms:
        if arm.name in ran:
            numerics = attrs.evolve(ran[arm.name].numerics, engine=protocol.engine)
            wanted = setup_of(arm, bindings[arm.name], protocol.context_tokens, numerics)
            if changed := what_changed(ran[arm.name], wanted):
                problems.append(f"{arm.name}: ran with another {' and '.join(changed)}")
    if problems:
        raise Incomplete("The run is out of date. Run `pibench infer`.", problems)


def fetch_models(study: Study) -> int:
    """Download what is bound to the hub, and return how many models and adapters that is."""
    parts: tuple[Part, ...] = ("model", "adapter")
    bound = [(getattr(binding, part), part) for binding in bindings_of(study).values() for part in parts]
    return len({model_files.locate(study.root, one, part) for one, part in bound if one and one.revision})


def checked_folders(study: Study, offered: Sequence[Path] = ()) -> dict[str, tuple[Path, Path | None]]:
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
    }
    if unused := [one for one in offered if all(one != model for model, _ in folders.values())]:
        raise Mismatch(f"{unused[0]} does not hold the files of any bound model.", problems)
    if problems:
        advice = "Restore them, or run `pibench bind` if the change is meant."
        raise Mismatch(f"Files differ from {study.bindings_path.name}. {advice}", problems)
    return folders


def located_arms(study: Study, setups: Mapping[str, Setup], offered: Sequence[Path] = ()) -> list[LocatedArm]:
    folders = checked_folders(study, offered)
    return [
        LocatedArm(arm.name, arm.model, setups[arm.name], *folders[arm.name])
        for arm in study.protocol.generated_arms
    ]
