"""From an arm's bindings to its identity."""

from collections.abc import Sequence

import attrs

from pibench import digests
from pibench.backends import numerics_of, services
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput, Incomplete, Mismatch
from pibench.records import Numerics, Setup
from pibench.study import Study, model_files
from pibench.study.bindings import Binding, Bound
from pibench.study.model_files import digest_of
from pibench.study.protocol import Arm


def setup_of(arm: Arm, binding: Binding, context_tokens: int | None, numerics: Numerics) -> Setup:
    """A tokenizer or template saved beside an adapter is the one it was trained with, so it counts too."""
    if arm.served:
        return Setup(
            weights=digests.of_value([arm.model, binding.reported]),
            config="",
            tokenizer="",
            template="",
            adapter=None,
            template_options=arm.request_options,
            context_tokens=context_tokens,
            numerics=numerics,
            dtype="as provided",
        )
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
        dtype="as provided" if arm.backend == "mlx" else "bfloat16",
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
        if arm.served == bool(bindings[name].model.files):
            problems.append(f"{name}: bound for another backend than {arm.backend}")
        asked = {"model": (arm.model, arm.revision), "adapter": (arm.adapter, arm.adapter_revision)}
        for part, wanted in asked.items():
            if (found := _names(getattr(bindings[name], part))) != wanted:
                problems.append(f"{name}: the protocol's {part} and revision are {wanted}, bound are {found}")
    if problems:
        raise Mismatch("The bindings do not match the protocol. Run `pibench bind`.", problems)
    return bindings


def setups_of(study: Study, numerics: Numerics | None, arms: Sequence[Arm] | None = None) -> dict[str, Setup]:
    """Of these arms, or of all. `numerics` is needed for those that run on the study's engine."""
    bindings, context = bindings_of(study), study.protocol.context_tokens

    def numerics_for(arm: Arm) -> Numerics:
        if arm.served:
            return services.numerics_of(arm.backend)
        return numerics_of("mlx", "cpu", Tuning()) if arm.backend == "mlx" or numerics is None else numerics

    return {
        arm.name: setup_of(arm, bindings[arm.name], context, numerics_for(arm))
        for arm in (study.protocol.generated_arms if arms is None else arms)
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
            engine = protocol.engine if arm.backend == "huggingface" else arm.backend
            numerics = attrs.evolve(ran[arm.name].numerics, engine=engine)
            wanted = setup_of(arm, bindings[arm.name], protocol.context_tokens, numerics)
            if changed := what_changed(ran[arm.name], wanted):
                problems.append(f"{arm.name}: ran with another {' and '.join(changed)}")
    if problems:
        raise Incomplete("The run is out of date. Run `pibench infer`.", problems)


def chosen_arms(study: Study, names: Sequence[str]) -> list[Arm]:
    """The named arms that have outputs to generate, or all of them if none is named."""
    arms = study.protocol.generated_arms
    if unknown := sorted(set(names) - {arm.name for arm in arms}):
        raise BadInput(f"No such arm to generate: {unknown}. There are {[arm.name for arm in arms]}.")
    return [arm for arm in arms if arm.name in names or not names]
