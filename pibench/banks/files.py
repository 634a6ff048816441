"""A bank is a JSON Lines file with one item a line, whose `kind` names its class."""

import reprlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pibench import storage
from pibench.banks import quotes
from pibench.banks.own_scorer import OwnScorer
from pibench.errors import BadInput
from pibench.study import Study
from pibench.study.protocol import Task
from pibench.tasks import KINDS
from pibench.tasks.citation import CitationItem
from pibench.tasks.custom import CustomItem
from pibench.tasks.evidence_card import EvidenceCardItem
from pibench.tasks.item import Item


def read_bank(path: Path) -> list[Item]:
    return storage.read_lines_with(path, item_from)


def read_what_is_readable(path: Path) -> tuple[dict[str, Item], tuple[str, ...]]:
    """Each item by its line, as "line 3", and what is wrong with the other lines."""
    items: dict[str, Item] = {}
    try:
        storage.read_lines_with(path, lambda line, where: items.setdefault(where, item_from(line, where)))
    except BadInput as error:
        return items, error.problems or (error.message,)
    return items, ()


def read_banks(study: Study) -> dict[str, list[Item]]:
    return {name: _items_of(study, task) for name, task in study.protocol.tasks.items()}


def _items_of(study: Study, task: Task) -> list[Item]:
    items = read_bank(study.root / task.bank)
    if task.scorer is None:
        return items
    scorer = OwnScorer(study, task.scorer)
    return [item.judged_by(scorer) if isinstance(item, CustomItem) else item for item in items]


def bank_bytes(items: Iterable[Item]) -> bytes:
    return storage.lines_bytes({"kind": item.kind, **storage.plain(item)} for item in items)


def item_from(line: Any, where: str) -> Item:
    if not isinstance(line, dict):
        raise BadInput(f"{where}: expected an object, found {reprlib.repr(line)}")
    if isinstance(line.get("id"), str):
        where = f"{where}, item {line['id']!r}"
    kind = line.pop("kind", None)
    if not isinstance(kind, str) or kind not in KINDS:
        raise BadInput(f"{where}: kind: expected one of {', '.join(KINDS)}, found {reprlib.repr(kind)}")
    problems = quotes.complete(line) if KINDS[kind] in (CitationItem, EvidenceCardItem) else []
    try:
        item = storage.structure(line, KINDS[kind], where)
    except BadInput as error:
        raise BadInput(error.message, [*error.problems, *problems]) from None
    if problems:
        raise BadInput(f"{where}:", problems)
    return item
