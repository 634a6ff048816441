"""The user's models and adapters as arms whose sources name no path of this machine.

A local adapter is copied into data/adapters/, and a local model is linked from models/. Each place is
named after the files' digest, so other weights make another protocol, which the lock then notices.
"""

import itertools
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from attrs import frozen

from pibench import digests, progress
from pibench.errors import BadInput
from pibench.stages.run.order import Order, Sources
from pibench.study import model_files
from pibench.study.model_files import Part
from pibench.study.protocol import Arm

BASE = "base"


@frozen
class Source:
    """`place` is a path in the study or a name on the hub. Only a local source has a `folder`."""

    part: Part
    place: str
    revision: str | None = None
    folder: Path | None = None

    @cached_property
    def fetched(self) -> Path:
        if self.folder:
            return self.folder
        bound = model_files.bind(Path(), self.place, self.revision, self.part)
        return model_files.locate(Path(), bound, self.part)

    @cached_property
    def without_weights(self) -> Path:
        return self.folder or model_files.fetch_without_weights(self.place, self.revision)


@frozen
class Contender:
    arm: Arm
    model: Source
    adapter: Source | None


class Arms:
    """`model_digests` spare hashing large weights again while the system says that they were not touched."""

    def __init__(self, order: Order, model_digests: Mapping[str, str]) -> None:
        self._order, self._known = order, model_digests
        self.model_digests: dict[str, str] = {}
        self.copies: dict[str, tuple[Path, str]] = {}
        self.links: dict[str, Path] = {}
        self.contenders: list[Contender] = []
        base = self._source(str(order.model), "model")
        self._add(BASE, base, None)
        for label, given, part in _candidates(order):
            name = self._free_name(label, given)
            source = self._source(given, part, name)
            self._add(name, *((base, source) if part == "adapter" else (source, None)))

    def _add(self, name: str, model: Source, adapter: Source | None) -> None:
        arm = Arm(
            name=name,
            model=model.place,
            revision=model.revision,
            adapter=adapter.place if adapter else None,
            adapter_revision=adapter.revision if adapter else None,
            template_options=dict(self._order.template_options),
        )
        self.contenders.append(Contender(arm, model, adapter))

    def _free_name(self, label: str | None, given: str) -> str:
        taken = {one.arm.name for one in self.contenders}
        if label in taken:
            raise BadInput(f"Two arms are named {label!r}. Give each its own name.")
        parts = (_folder(given) or Path(given)).parts or (given,)
        numbered = (f"{parts[-1]}-{number}" for number in itertools.count(2))
        names = itertools.chain([label or parts[-1], "-".join(parts[-2:])], numbered)
        return next(name for name in names if name not in taken)

    def _source(self, given: str, part: Part, name: str | None = None) -> Source:
        if (folder := _folder(given)) is None:
            if given.startswith(("/", ".", "~")) or given.partition("@")[0].count("/") > 1:
                raise BadInput(f"There is no folder {given}. Give the {part}'s folder or name on the hub.")
            repository, _, revision = given.partition("@")
            return Source(part, repository, revision or None)
        stem = re.sub(r"[^\w.-]+", "-", name or folder.name).strip(".-") or part
        if part == "model":
            place = f"models/{stem}-{self._model_digest(folder)[:12]}"
            self.links[place] = folder
        else:
            files = model_files.bind(Path(), str(folder), None, part).files
            place = f"data/adapters/{stem}-{digests.of_value(files)[:12]}"
            self.copies |= {f"{place}/{file}": (folder / file, digest) for file, digest in files.items()}
        return Source(part, place, folder=folder)

    def _model_digest(self, folder: Path) -> str:
        files = (path for path in folder.iterdir() if path.is_file())
        state = digests.of_value({path.name: digests.state_of(path) for path in files})
        self.model_digests[state] = self._known.get(state) or digests.of_value(
            model_files.bind(Path(), str(folder), None, "model").files
        )
        return self.model_digests[state]


def _folder(given: str) -> Path | None:
    folder = model_files.local_folder(Path(), given)
    return folder.resolve() if given and folder.is_dir() else None


def _each(sources: Sources) -> list[str]:
    return [str(sources)] if isinstance(sources, str | Path) else list(map(str, sources))


def _candidates(order: Order) -> Iterator[tuple[str | None, str, Part]]:
    """Each with its label, if it has one. A local folder shows for itself whether it is an adapter."""
    asked: list[tuple[Sources, Part]] = [(order.adapters, "adapter"), (order.checkpoints, "model")]
    for given, part in ((one, part) for sources, part in asked for one in _each(sources)):
        label = None
        if _folder(given) is None and (named := re.fullmatch(r"([^=/]+)=(.+)", given)):
            label, given = named[1], named[2]
        folder = _folder(given)
        if folder and _part_in(folder) is None and (checkpoints := _checkpoints_in(folder)):
            yield from (
                (label and f"{label}-{one.name}", str(one), _part_in(one) or part) for one in checkpoints
            )
        else:
            if folder and _checkpoints_in(folder):
                progress.notice(
                    f"{given} is used as it was last saved. Name its checkpoint-* folders to add them."
                )
            yield label, given, (folder and _part_in(folder)) or part


def _part_in(folder: Path) -> Part | None:
    if (folder / "adapter_config.json").exists():
        return "adapter"
    return "model" if (folder / "config.json").exists() else None


def _checkpoints_in(folder: Path) -> list[Path]:
    """In the order of their steps."""
    found = (path for path in folder.glob("checkpoint-*") if path.is_dir())
    return sorted(found, key=lambda path: (len(path.name), path.name))
