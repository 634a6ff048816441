"""A bank is a JSON Lines file with one item a line, whose `kind` names its class."""

import reprlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pibench import storage
from pibench.errors import BadInput
from pibench.study import Study
from pibench.tasks import KINDS
from pibench.tasks.item import Item


def read_bank(path: Path) -> list[Item]:
    return storage.read_lines_with(path, _item_from)


def read_banks(study: Study) -> dict[str, list[Item]]:
    return {name: read_bank(study.root / task.bank) for name, task in study.protocol.tasks.items()}


def bank_bytes(items: Iterable[Item]) -> bytes:
    return storage.lines_bytes({"kind": item.kind, **storage.plain(item)} for item in items)


def _item_from(line: Any, where: str) -> Item:
    if not isinstance(line, dict):
        raise BadInput(f"{where}: expected an object, found {reprlib.repr(line)}")
    if isinstance(line.get("id"), str):
        where = f"{where}, item {line['id']!r}"
    kind = line.pop("kind", None)
    if not isinstance(kind, str) or kind not in KINDS:
        raise BadInput(f"{where}: kind: expected one of {', '.join(KINDS)}, found {reprlib.repr(kind)}")
    return storage.structure(line, KINDS[kind], where)
