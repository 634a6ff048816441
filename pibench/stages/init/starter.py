"""`pibench init`: a small study that runs as it is, for its author to make their own."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pibench import disk, storage
from pibench.errors import BadInput
from pibench.stages.init.replication import replication_files, template
from pibench.stages.init.schemas import schema_of
from pibench.stages.run.arms import BASE, Arms
from pibench.stages.run.design import BANK, SEED, TASK
from pibench.stages.run.folder import PLAN, PROTOCOL
from pibench.stages.run.order import Order
from pibench.study.plan import Comparison, Endpoint, Plan
from pibench.study.protocol import Arm, Protocol, Task

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac"
LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct@a10cc1512eabd3dde888204e902eca88bddb4951"
DESCRIPTION = (
    "The questions are synthetic and their references are model-labelled. "
    "They show how a study runs, and say nothing about a model."
)
# With its configs directly in the folder, a study has none of the files that are written here.
_FLAT_STUDY = "protocol.json"


def init(
    folder: Path, model: str | None = None, adapters: Sequence[str] = (), checkpoints: Sequence[str] = ()
) -> None:
    """Write the study, or nothing. Needs no network: names on the hub are first looked up by `bind`."""
    if bool(model) != bool(adapters or checkpoints):
        raise BadInput("Give --model together with --adapter or --checkpoint: a base, and what to compare.")
    if not model:
        model, checkpoints = SMALL, [f"larger={LARGER}"]
    arms = Arms(
        Order(questions=BANK, out=folder, model=model, adapters=adapters, checkpoints=checkpoints), {}
    )
    files = _study([one.arm for one in arms.contenders]) | replication_files()
    files["README.md"] += b"\n" + template("authors.md")
    contents: dict[str, bytes] = files | {
        name: disk.read_bytes(path) for name, (path, _) in arms.copies.items()
    }
    # What is there as it would be written was left by an init that was stopped.
    contents = {name: content for name, content in contents.items() if not disk.holds(folder / name, content)}
    links = {name: target for name, target in arms.links.items() if (folder / name).resolve() != target}
    if taken := sorted(set(_in_the_way(folder, [*contents, *links, _FLAT_STUDY]))):
        raise BadInput("Nothing was written, because these exist already. Name a new folder:", taken)
    for name, content in contents.items():
        disk.write(folder / name, content)
    for name, target in links.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target, target_is_directory=True)


def _in_the_way(folder: Path, names: Collection[str]) -> Iterator[str]:
    for path in (folder / name for name in names):
        if os.path.lexists(path):
            yield str(path)
        yield from (str(one) for one in path.parents if os.path.lexists(one) and not one.is_dir())


def _study(arms: list[Arm]) -> dict[str, bytes]:
    protocol = Protocol(
        title="A starter study",
        description=DESCRIPTION,
        arms=tuple(arms),
        tasks={TASK: Task(bank=BANK, max_new_tokens=64)},
    )
    plan = Plan(
        seed=SEED,
        endpoints=(Endpoint(name="correct", task=TASK, score="correct"),),
        comparisons=tuple(Comparison(name=arm.name, baseline=BASE, candidate=arm.name) for arm in arms[1:]),
        confirmatory=("correct",),
    )
    files = {BANK: template("questions.jsonl")}
    for name, config in {PROTOCOL: protocol, PLAN: plan}.items():
        schema = f"schemas/{Path(name).stem}.schema.json"
        files[name] = storage.json_bytes({storage.SCHEMA_KEY: f"../{schema}", **storage.plain(config)})
        files[schema] = storage.json_bytes(schema_of(type(config)))
    return files
