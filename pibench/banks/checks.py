"""Everything that can be wrong with a study's banks, found in one pass."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pibench.banks.files import read_bank
from pibench.errors import BadInput
from pibench.study import Study
from pibench.study.protocol import Task
from pibench.tasks.attempt import rehearse
from pibench.tasks.item import Item

Banks = Mapping[str, Sequence[Item]]

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def bank_problems(study: Study) -> list[str]:
    """One line a problem, naming the file, the item and the field."""
    tasks, training = study.protocol.tasks.values(), study.protocol.training
    tested = [task.bank for task in tasks]
    problems: list[str] = []
    banks: dict[str, list[Item]] = {}
    for name in dict.fromkeys([*tested, *training]):
        try:
            banks[name] = read_bank(study.root / name)
        except BadInput as error:
            problems += [f"{name}: {problem}" for problem in error.problems or [error.message]]
        else:
            problems += (f"{name}: {problem}" for problem in _id_problems(banks[name]))
    for name, item, task in _items_with_tasks(banks, tasks, training):
        problems += (f"{name}: item {item.id!r}: {problem}" for problem in _item_problems(item, task))
    problems += _overlaps({n: banks.get(n, ()) for n in tested}, {n: banks.get(n, ()) for n in training})
    return list(dict.fromkeys(problems))


def _id_problems(items: Sequence[Item]) -> Iterator[str]:
    if not items:
        yield "the bank is empty; add items, or take it out of protocol.json"
    for name, count in Counter(item.id for item in items).items():
        if not name.strip():
            yield f"item {name!r}: id: expected some text, found none"
        elif count > 1:
            yield f"item {name!r}: id: {count} items have it; give each its own"


def _items_with_tasks(
    banks: Banks, tasks: Iterable[Task], training: Iterable[str]
) -> Iterator[tuple[str, Item, Task]]:
    """A training item has no task of its own, so it borrows one that tests its kind, if any does."""
    by_kind: dict[str, Task] = {}
    for task in tasks:
        for item in banks.get(task.bank, ()):
            by_kind[item.kind] = task
            yield task.bank, item, task
    for name in training:
        yield from ((name, item, by_kind[item.kind]) for item in banks.get(name, ()) if item.kind in by_kind)


def _item_problems(item: Item, task: Task) -> list[str]:
    if problems := list(item.problems(task)):
        return problems
    if not all(key.strip() for key in item.cluster_keys()):
        return ["a case group or DOI is blank, and would join unrelated items in one cluster"]
    trail = rehearse(item, task, item.reference_outputs())
    for message in trail.asks[-1].messages if trail.asks else ():
        if half := _SURROGATE.search(message.content):
            return [f"its prompt holds {half[0]!a}, half of a surrogate pair; write the whole character"]
    verdict = item.score(trail)
    if failed := [name for name in item.score_names if verdict.scores[name] != 1]:
        return [f"reference: fails its own scorer on {', '.join(failed)}: {verdict.reason}"]
    return []


def _overlaps(tested: Banks, training: Banks) -> Iterator[str]:
    seen = {
        mark: f"{name}, item {item.id!r}"
        for name, items in training.items()
        for item in items
        for mark, _ in _marks(item)
    }
    for name, items in tested.items() if seen else ():
        for item in items:
            for mark, label in _marks(item):
                if mark in seen:
                    yield f"{name}: item {item.id!r}: {label} is also in training ({seen[mark]})"


def _marks(item: Item) -> Iterator[tuple[tuple[str, str], str]]:
    """What training and test must not share, each with its description."""
    for key in item.cluster_keys():
        yield ("cluster", key), f"its cluster {key!r}"
    for text in item.texts():
        yield ("text", _normalised(text)), f"its text starting {text[:40]!r}"


def _normalised(text: str) -> str:
    """Case, spacing, ligatures and character width do not make a text new."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())
