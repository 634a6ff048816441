"""training.json: how each adapter is made. The models and adapter folders are those of protocol.json."""

from collections import Counter
from collections.abc import Iterator

from attrs import field, frozen
from attrs.validators import ge, gt, min_len

from pibench import storage
from pibench.errors import BadInput
from pibench.study import Study
from pibench.study.protocol import Arm, Protocol


@frozen(kw_only=True)
class Lora:
    rank: int = field(validator=gt(0))
    alpha: int = field(validator=gt(0))
    modules: tuple[str, ...] = field(validator=min_len(1))


@frozen(kw_only=True)
class Stage:
    """One pass over `banks`, each given with the task under whose budgets its items are played."""

    name: str
    banks: dict[str, str] = field(validator=min_len(1))
    steps: int = field(validator=gt(0))
    warmup_steps: int = field(validator=ge(0))
    learning_rate: float = field(validator=gt(0))

    def __attrs_post_init__(self) -> None:
        if self.warmup_steps >= self.steps:
            raise ValueError(f"'warmup_steps' must be below {self.steps}, found {self.warmup_steps}")


@frozen(kw_only=True)
class Recipe:
    """A family names one arm for each stage. Each of its arms continues from the one before."""

    format: int = 1
    seed: int = field(validator=ge(0))
    lora: Lora
    stages: tuple[Stage, ...] = field(validator=min_len(1))
    families: dict[str, tuple[str, ...]] = field(validator=min_len(1))


@frozen
class Lesson:
    """What makes one arm's adapter."""

    arm: Arm
    stage: Stage
    previous: Arm | None


def read_recipe(study: Study) -> Recipe:
    path = study.protocol_path.with_name("training.json")
    recipe = storage.read_json(path, Recipe)
    if problems := [*_bank_problems(recipe, study.protocol), *_family_problems(recipe, study.protocol)]:
        raise BadInput(f"{path} does not fit protocol.json:", problems)
    return recipe


def lessons(recipe: Recipe, protocol: Protocol) -> Iterator[Lesson]:
    arms = {arm.name: arm for arm in protocol.arms}
    for names in recipe.families.values():
        previous = None
        for name, stage in zip(names, recipe.stages, strict=True):
            yield Lesson(arms[name], stage, previous)
            previous = arms[name]


def _bank_problems(recipe: Recipe, protocol: Protocol) -> Iterator[str]:
    for stage in recipe.stages:
        for bank, task in stage.banks.items():
            # Only the banks listed there are checked for overlap with the tests.
            if bank not in protocol.training:
                yield f"stage {stage.name!r}: {bank} is not in the protocol's `training`; add it there"
            if task not in protocol.tasks:
                yield f"stage {stage.name!r}: expected a task among {list(protocol.tasks)}, found {task!r}"


def _family_problems(recipe: Recipe, protocol: Protocol) -> Iterator[str]:
    adapted = {arm.name: arm for arm in protocol.arms if arm.adapter}
    for family, names in recipe.families.items():
        if len(names) != len(recipe.stages):
            yield f"family {family!r}: expected {len(recipe.stages)} arms, one a stage, found {len(names)}"
        if unknown := [name for name in names if name not in adapted]:
            yield f"family {family!r}: expected arms that have an adapter, {list(adapted)}, found {unknown}"
        elif len({(adapted[name].model, adapted[name].revision) for name in names}) > 1:
            yield f"family {family!r}: its arms must share one model and revision"
    trained = (adapted[name] for names in recipe.families.values() for name in names if name in adapted)
    for folder, count in Counter(arm.adapter for arm in trained).items():
        if count > 1:
            yield f"{folder} would be written {count} times; give each stage of each family its own adapter"
