"""Arms whose outputs were made elsewhere. They have no binding, setup or record: only a locked table."""

from collections.abc import Iterator, Mapping, Sequence

from pibench.errors import BadInput
from pibench.records import FinishReason
from pibench.study import Study
from pibench.study.protocol import Arm
from pibench.tables import Row, read_table
from pibench.tasks.attempt import Attempt, rehearse
from pibench.tasks.item import Item, Reply
from pibench.tasks.single_turn import SingleTurnItem

_FINISH_REASONS: dict[str, FinishReason] = {"": "stop", "stop": "stop", "length": "length"}

_Key = tuple[str, str]


def imported_attempts(study: Study, banks: Mapping[str, Sequence[Item]], arm: Arm) -> list[Attempt]:
    """A finished attempt at every item that the arm takes. Refuses a table that has not exactly those."""
    tasks = study.protocol.tasks
    items = {(name, item.id): item for name in tasks if arm.takes(name) for item in banks[name]}
    if talks := sorted({name for (name, _), item in items.items() if not isinstance(item, SingleTurnItem)}):
        raise BadInput(
            f"The arm {arm.name!r} imports its outputs, and cannot take {', '.join(talks)}: there, each turn "
            "depends on the last and on a budget. List the other tasks in the arm's `tasks`."
        )
    replies = _replies(study, arm, list(items))
    return [
        Attempt(arm.name, name, tasks[name], item, None, rehearse(item, tasks[name], [replies[name, id_]]))
        for (name, id_), item in items.items()
    ]


def count_imported(study: Study, banks: Mapping[str, Sequence[Item]]) -> int:
    """Read every imported table, so that a fault shows before any model runs."""
    return sum(len(imported_attempts(study, banks, arm)) for arm in study.protocol.imported_arms)


def _replies(study: Study, arm: Arm, planned: Sequence[_Key]) -> dict[_Key, Reply]:
    table = read_table(study.root / str(arm.outputs), ("item", "output"))
    tasks_of: dict[str, list[str]] = {}
    for task, item in planned:
        tasks_of.setdefault(item, []).append(task)
    rows: dict[_Key, Row] = {}
    problems = []
    for row in table.rows:
        item, named = row["item"].strip(), row.cells.get("task", "").strip()
        tasks = [task for task in tasks_of.get(item, ()) if named in ("", task)]
        faults = list(_faults(row, tasks, named))
        if len(tasks) == 1 and (first := rows.setdefault((tasks[0], item), row)) is not row:
            faults.append(f"is repeated from line {first.line}")
        problems += [f"line {row.line}: {item!r} {fault}" for fault in faults]
    problems += [
        f"no row for {item!r} of the task {task}" for task, item in planned if (task, item) not in rows
    ]
    if problems:
        raise BadInput(f"{table.path} must hold one output of {arm.name!r} for each of its items:", problems)
    return {
        key: Reply(text=row["output"], finish_reason=_FINISH_REASONS[_finish(row)])
        for key, row in rows.items()
    }


def _finish(row: Row) -> str:
    return row.cells.get("finish_reason", "").strip().lower()


def _faults(row: Row, tasks: Sequence[str], named: str) -> Iterator[str]:
    if not tasks:
        yield "is no item that this arm takes" + (f" in the task {named!r}" if named else "")
    if len(tasks) > 1:
        yield f"is an item of {' and of '.join(tasks)}. Say which in a column named task"
    if _finish(row) not in _FINISH_REASONS:
        yield f"has the finish_reason {_finish(row)!r}. Expected stop or length"
