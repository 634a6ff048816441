"""The models' ledgers as one ordinary study."""

from collections.abc import Sequence
from itertools import combinations, islice
from pathlib import Path

import attrs

from pibench import storage
from pibench.banks import bank_bytes
from pibench.stages.diagrams.ledger import Ledger
from pibench.study import Study
from pibench.study.plan import MOST_COMPARISONS, Comparison, Endpoint, Plan
from pibench.study.protocol import Protocol, Task
from pibench.tasks.diagram import MISSING_FILE, DiagramItem

SEED = 0

# The models that took some items, and the token limit that they had.
_Takers = tuple[tuple[str, ...], int]


def _tasks(ledgers: Sequence[Ledger]) -> dict[str, tuple[_Takers, list[DiagramItem]]]:
    """Arms are paired on whole tasks, so the items that the same models took make one."""
    takers: dict[tuple[DiagramItem, int], list[str]] = {}
    for ledger in ledgers:
        for item in ledger.items:
            takers.setdefault((item, ledger.settings.max_tokens), []).append(ledger.arm.name)
    groups: dict[_Takers, list[DiagramItem]] = {}
    for (item, limit), arms in takers.items():
        groups.setdefault((tuple(arms), limit), []).append(item)
    names = ["diagrams"] if len(groups) == 1 else [f"diagrams-{number + 1}" for number in range(len(groups))]
    return dict(zip(names, groups.items(), strict=True))


def write_study(root: Path, ledgers: Sequence[Ledger], device: str, private: bool) -> Study:
    tasks, names = _tasks(ledgers), [ledger.arm.name for ledger in ledgers]
    taken = {name: tuple(task for task, ((arms, _), _) in tasks.items() if name in arms) for name in names}
    protocol = Protocol(
        title="Diagram understanding",
        description="Multiple-choice questions about diagrams. Each item is one trial of one question."
        + " Items that the same models took form one task." * (len(tasks) > 1),
        private=private,
        engine="reference",
        device="cuda" if device == "cuda" else "cpu",
        arms=tuple(attrs.evolve(ledger.arm, tasks=taken[ledger.arm.name]) for ledger in ledgers),
        tasks={
            task: Task(bank=f"data/banks/{task}.jsonl", max_new_tokens=limit)
            for task, ((_, limit), _) in tasks.items()
        },
    )
    comparisons = (
        Comparison(name=f"{second} against {first}", baseline=first, candidate=second)
        for first, second in combinations(names, 2)
        if set(taken[first]) & set(taken[second])
    )
    plan = Plan(
        seed=SEED,
        endpoints=tuple(
            Endpoint(name=task.replace("diagrams", "accuracy"), task=task, score="correct") for task in tasks
        ),
        comparisons=tuple(islice(comparisons, MOST_COMPARISONS)),
    )
    for path in root.glob("data/banks/*.jsonl"):
        if path.stem not in tasks:
            path.unlink()
    for task, (_, items) in tasks.items():
        storage.write(root / protocol.tasks[task].bank, bank_bytes(items))
    storage.write_json(root / "configs/protocol.json", protocol)
    storage.write_json(root / "configs/analysis_plan.json", plan)
    study = Study(root)
    storage.write(
        study.audits / MISSING_FILE, storage.lines_bytes(one for ledger in ledgers for one in ledger.missing)
    )
    return study
