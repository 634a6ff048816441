"""The models' ledgers as one ordinary study."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, islice
from pathlib import Path
from typing import get_args

import attrs
from attrs import frozen

from pibench import disk, storage
from pibench.banks import bank_bytes
from pibench.stages.diagrams.ledger import Ledger
from pibench.study import Study
from pibench.study.plan import MOST_COMPARISONS, Comparison, Endpoint, Plan
from pibench.study.protocol import Protocol, Task
from pibench.tasks.diagram import MISSING_FILE, DiagramItem, Tool

SEED = 0


@frozen
class _Share:
    """The items of one tool that the same models took, with the same token limit."""

    tool: str
    arms: tuple[str, ...]
    max_tokens: int


def _tasks(ledgers: Sequence[Ledger]) -> dict[str, tuple[_Share, list[DiagramItem]]]:
    """Arms are paired on whole tasks. Tools stay apart, or blind guesses would dilute what pictures show."""
    takers: dict[tuple[DiagramItem, int], list[str]] = {}
    for ledger in ledgers:
        for item in ledger.items:
            takers.setdefault((item, ledger.settings.max_tokens), []).append(ledger.arm.name)
    groups: dict[_Share, list[DiagramItem]] = {}
    for (item, limit), arms in takers.items():
        groups.setdefault(_Share(item.tool, tuple(arms), limit), []).append(item)
    tasks, parts = {}, Counter[str]()
    # What most models took gets the plain name.
    for share in sorted(groups, key=lambda share: (get_args(Tool).index(share.tool), -len(share.arms))):
        parts[share.tool] += 1
        tasks[share.tool + f"-{parts[share.tool]}" * (parts[share.tool] > 1)] = share, groups[share]
    return tasks


def write_study(root: Path, ledgers: Sequence[Ledger], device: str, private: bool) -> Study:
    tasks, names = _tasks(ledgers), [ledger.arm.name for ledger in ledgers]
    taken = {name: tuple(task for task, (share, _) in tasks.items() if name in share.arms) for name in names}
    protocol = Protocol(
        title="Diagram understanding",
        description="Multiple-choice questions about diagrams. Each item is one trial of one question. "
        "Each tool is a task: “text” gives the diagram in words, and “none” gives no diagram."
        + " A numbered task holds further trials, which other models took."
        * any("-" in task for task in tasks),
        private=private,
        engine="reference",
        device="cuda" if device == "cuda" else "cpu",
        arms=tuple(attrs.evolve(ledger.arm, tasks=taken[ledger.arm.name]) for ledger in ledgers),
        tasks={
            task: Task(bank=f"data/banks/{task}.jsonl", max_new_tokens=share.max_tokens)
            for task, (share, _) in tasks.items()
        },
    )
    comparisons = (
        Comparison(name=f"{second} against {first}", baseline=first, candidate=second)
        for first, second in combinations(names, 2)
        if set(taken[first]) & set(taken[second])
    )
    plan = Plan(
        seed=SEED,
        endpoints=tuple(Endpoint(name=f"accuracy with {task}", task=task, score="correct") for task in tasks),
        comparisons=tuple(islice(comparisons, MOST_COMPARISONS)),
    )
    for path in root.glob("data/banks/*.jsonl"):
        if path.stem not in tasks:
            path.unlink()
    for task, (_, items) in tasks.items():
        disk.write(root / protocol.tasks[task].bank, bank_bytes(items))
    storage.write_json(root / "configs/protocol.json", protocol)
    storage.write_json(root / "configs/analysis_plan.json", plan)
    study = Study(root)
    disk.write(
        study.audits / MISSING_FILE, storage.lines_bytes(one for ledger in ledgers for one in ledger.missing)
    )
    return study
