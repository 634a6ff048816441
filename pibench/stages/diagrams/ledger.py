"""All that one model has been asked in an output folder, over any number of commands."""

from collections.abc import Sequence
from pathlib import Path

import attrs
from attrs import frozen

from pibench import storage
from pibench.errors import BadInput
from pibench.stages.diagrams.items import Selection
from pibench.stages.diagrams.order import Settings
from pibench.study.protocol import Arm
from pibench.tasks.diagram import DiagramItem, Missing


@frozen(kw_only=True)
class Ledger:
    """`number` is its place among the folder's models. It is `finished` once every item has an answer."""

    format: int = 1
    number: int
    arm: Arm
    settings: Settings
    on_sample: bool
    private: bool
    finished: bool = False
    items: tuple[DiagramItem, ...] = ()
    missing: tuple[Missing, ...] = ()

    def save(self, root: Path) -> None:
        storage.write_json(path_of(root, self.arm.name), self)


def path_of(root: Path, name: str) -> Path:
    return root / "asked" / f"{name}.json"


def read_ledgers(root: Path) -> dict[str, Ledger]:
    ledgers = (storage.read_json(path, Ledger) for path in root.glob("asked/[!.]*.json"))
    return {one.arm.name: one for one in sorted(ledgers, key=lambda one: one.number)}


def row_of(item: DiagramItem) -> tuple[str, ...]:
    return item.diagram, item.tool, item.question_id, item.lang, item.image_lang


def _content(item: DiagramItem) -> tuple[object, ...]:
    """What the trials of a row have in common."""
    options = sorted(zip(item.order, item.choices, strict=True))
    return item.prompt, options, item.order[item.letters.index(item.reference)], item.image, item.summary


def require_same_model(before: Ledger, now: Ledger) -> None:
    """A CSV has no column for these, so its rows would silently mean different things."""
    if before.on_sample != now.on_sample:
        data = "the shipped sample" if before.on_sample else "your own data"
        raise BadInput(f"{now.arm.name} has answers here on {data}. Name another --output_dir.")
    was, wanted = (
        {"backend": one.arm.backend, "model_path": one.arm.model, **attrs.asdict(one.settings)}
        for one in (before, now)
    )
    if changes := [
        f"--{name} was {was[name]}, and is {wanted[name]}" for name in was if was[name] != wanted[name]
    ]:
        raise BadInput(
            f"{now.arm.name} has answers here from other settings. Name another --output_dir.", changes
        )


def extended(ledger: Ledger, selection: Selection) -> tuple[Ledger, Sequence[DiagramItem]]:
    """Also returns the earlier trials that are dropped, since their question or diagram has changed."""
    contents = {row_of(item): _content(item) for item in selection.items}
    stale = {
        item.id: item for item in ledger.items if contents.get(row_of(item)) not in (None, _content(item))
    }
    items = {item.id: item for item in ledger.items if item.id not in stale} | {
        one.id: one for one in selection.items
    }
    missing = dict.fromkeys(
        [*(one for one in ledger.missing if one not in selection.present), *selection.missing]
    )
    # The same image's questions follow each other, and the same set gives the same order however it grew.
    ordered = sorted(
        items.values(), key=lambda item: (item.diagram, item.tool, item.image_lang, *row_of(item), item.trial)
    )
    grown = attrs.evolve(ledger, finished=False, items=tuple(ordered), missing=tuple(missing))
    return grown, list(stale.values())
