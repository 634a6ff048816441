"""Everything that can be wrong with a study's banks, found in one pass."""

import re
from collections.abc import Iterable, Iterator, Mapping

from pibench.banks.files import read_what_is_readable
from pibench.study import Study
from pibench.study.protocol import Task
from pibench.tasks.attempt import rehearse
from pibench.tasks.item import Item
from scoring.characters import normalised

# Items by their place, such as "line 3".
Bank = Mapping[str, Item]
Banks = Mapping[str, Bank]

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def bank_problems(study: Study) -> list[str]:
    """One line a problem, naming the file, the line, the item and the field."""
    tasks, training = study.protocol.tasks.values(), study.protocol.training
    tested = [task.bank for task in tasks]
    problems: list[str] = []
    banks: dict[str, Bank] = {}
    for name in dict.fromkeys([*tested, *training]):
        banks[name], unreadable = read_what_is_readable(study.root / name)
        problems += (
            f"{name}: {problem}"
            for problem in (*unreadable, *id_problems({at: one.id for at, one in banks[name].items()}))
        )
        if not (banks[name] or unreadable):
            problems.append(f"{name}: the bank is empty; add items, or take it out of protocol.json")
    for where, item, task in _items_with_tasks(banks, tasks, training):
        problems += (f"{where}, item {item.id!r}: {problem}" for problem in item_problems(item, task))
    problems += _overlaps({name: banks[name] for name in tested}, {name: banks[name] for name in training})
    return list(dict.fromkeys(problems))


def id_problems(ids: Mapping[str, str]) -> Iterator[str]:
    """Of the ids by their place."""
    first: dict[str, str] = {}
    for line, name in ids.items():
        if not name.strip():
            yield f"{line}, item {name!r}: id: expected some text, found none"
        elif first.setdefault(name, line) != line:
            yield f"{line}, item {name!r}: id: {first[name]} has it too; give each item its own"


def _items_with_tasks(
    banks: Banks, tasks: Iterable[Task], training: Iterable[str]
) -> Iterator[tuple[str, Item, Task]]:
    """A training item has no task of its own, so it borrows one that tests its kind, if any does."""
    by_kind: dict[str, Task] = {}
    for task in tasks:
        for line, item in banks[task.bank].items():
            by_kind[item.kind] = task
            yield f"{task.bank}: {line}", item, task
    for name in training:
        for line, item in banks[name].items():
            if item.kind in by_kind:
                yield f"{name}: {line}", item, by_kind[item.kind]


def item_problems(item: Item, task: Task) -> list[str]:
    if problems := list(item.problems(task)):
        return problems
    if not all(key.strip() for key in item.cluster_keys()):
        return ["a case group or DOI is blank, and would join unrelated items in one cluster"]
    trail = rehearse(item, task, item.reference_outputs())
    for message in trail.asks[-1].messages if trail.asks else ():
        if half := _SURROGATE.search(message.content):
            return [f"its prompt holds {half[0]!a}, half of a surrogate pair; write the whole character"]
    if not item.audited:
        return []
    verdict = item.score(trail)
    if failed := [name for name in item.score_names if verdict.scores[name] != 1]:
        return [f"reference: fails its own scorer on {', '.join(failed)}: {verdict.reason}"]
    return []


def _overlaps(tested: Banks, training: Banks) -> Iterator[str]:
    seen = {
        mark: f"{name}, item {item.id!r}"
        for name, items in training.items()
        for item in items.values()
        for mark, _ in _marks(item)
    }
    for name, items in tested.items() if seen else ():
        for line, item in items.items():
            for mark, label in _marks(item):
                if mark in seen:
                    yield f"{name}: {line}, item {item.id!r}: {label} is also in training ({seen[mark]})"


def _marks(item: Item) -> Iterator[tuple[tuple[str, str], str]]:
    """What training and test must not share, each with its description."""
    for key in item.cluster_keys():
        yield ("cluster", key), f"its cluster {key!r}"
    for text in item.texts():
        yield ("text", _comparable(text)), f"its text starting {text[:40]!r}"


def _comparable(text: str) -> str:
    """Case, spacing, ligatures and character width do not make a text new."""
    return "".join(normalised("NFKC", text).casefold().split())
