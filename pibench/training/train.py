"""From a study's recipe and training banks to its adapters."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import torch

from pibench import digests, environment, progress, storage
from pibench.backends.chat import Chat
from pibench.banks import bank_problems, read_bank
from pibench.engine.loading import load_model, read_config
from pibench.errors import BadInput, Incomplete
from pibench.study import Study, model_files
from pibench.study.protocol import Arm
from pibench.tasks.attempt import rehearse
from pibench.training import adapters, audit
from pibench.training.examples import Example, examples_from
from pibench.training.optimise import batches, optimise
from pibench.training.recipe import Lesson, Recipe, Stage, lessons, read_recipe

LOSS_DECIMALS = 4


def train(study: Study, arms: Collection[str] = ()) -> list[Path]:
    """Train the named arms, or all, and return the folders that were written."""
    recipe = read_recipe(study)
    known = {lesson.arm.name: lesson for lesson in lessons(recipe, study.protocol)}
    if unknown := sorted(set(arms) - known.keys()):
        raise BadInput(f"training.json trains the arms {list(known)}, and not {unknown}.")
    if problems := bank_problems(study):
        raise BadInput("Nothing was trained, because the banks have problems:", problems)
    audit.read_audit(study)  # An unreadable audit should stop the run now, not after the first stage.
    chosen = [lesson for name, lesson in known.items() if not arms or name in arms]
    for lesson in chosen:
        audit.record(study, lesson.arm.name, teach(study, recipe, lesson))
    return [_adapter_folder(study, lesson.arm) for lesson in chosen]


def teach(study: Study, recipe: Recipe, lesson: Lesson) -> audit.Trained:
    arm, stage = lesson.arm, lesson.stage
    bound = model_files.bind(study.root, arm.model, arm.revision, "model")
    source = model_files.locate(study.root, bound, "model")
    chat = Chat(source, None, read_config(source), arm.template_options)
    bank_digests = digests.of_files(study.root, (study.root / bank for bank in stage.banks))
    examples = list(stage_examples(study, stage, chat))
    steps = batches(examples, stage, recipe.seed)
    continued_from = _previous_files(study, lesson.previous) if lesson.previous else None
    model = _model(study, recipe, lesson, source)

    losses = []
    with progress.bar(stage.steps, arm.name) as bar:
        for loss in optimise(model, steps, stage):
            losses.append(round(loss, LOSS_DECIMALS))
            bar.update()
    adapters.save(model, arm, _adapter_folder(study, arm))
    return audit.Trained(
        model=arm.model,
        revision=bound.revision,
        seed=recipe.seed,
        lora=recipe.lora,
        stage=stage,
        banks=bank_digests,
        continued_from=continued_from,
        adapter=model_files.hash_folder(_adapter_folder(study, arm), "adapter"),
        examples=len(examples),
        examples_sha256=digests.of_value(storage.plain(steps)),
        tokens=sum(len(example.token_ids) for example in examples),
        answer_tokens=sum(len(example.targets) for example in examples),
        environment=environment.describe() | {"threads": str(torch.get_num_threads())},
        losses=tuple(losses),
    )


def _adapter_folder(study: Study, arm: Arm) -> Path:
    assert arm.adapter is not None  # read_recipe has checked it.
    return model_files.local_folder(study.root, arm.adapter)


def _previous_files(study: Study, previous: Arm) -> dict[str, str]:
    files = model_files.hash_folder(_adapter_folder(study, previous), "adapter")
    if not files.keys() >= set(model_files.ADAPTER):
        raise Incomplete(f"There is no adapter in {previous.adapter} to continue. Add --arm {previous.name}.")
    return files


def stage_examples(study: Study, stage: Stage, chat: Chat) -> Iterator[Example]:
    for bank, task_name in stage.banks.items():
        task, items = study.protocol.tasks[task_name], read_bank(study.root / bank)
        if problems := [f"item {item.id!r}: {problem}" for item in items for problem in item.problems(task)]:
            raise BadInput(f"{bank} cannot be trained on:", problems)
        for item in items:
            yield from examples_from(rehearse(item, task, item.reference_outputs()), chat)


def _model(study: Study, recipe: Recipe, lesson: Lesson, source: Path) -> Any:
    # float32, because many CPUs have no bf16 instructions.
    base = load_model(source, "cpu").float()
    if lesson.previous is None:
        return adapters.start(base, recipe.lora, recipe.seed)
    return adapters.resume(base, recipe.lora, _adapter_folder(study, lesson.previous))
