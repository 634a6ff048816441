"""What runs on each device. It trusts no file that it has not hashed itself."""

from collections.abc import Sequence
from pathlib import Path

import attrs
import platformdirs

from pibench import digests, environment
from pibench.backends import Backend, LocatedArm, numerics_of, open_backend
from pibench.engine.jobs import Tuning
from pibench.errors import Mismatch
from pibench.records import Numerics, Record, Request
from pibench.study import model_files
from pibench.study.bindings import Binding, Bound
from pibench.study.model_files import Part
from pibench.study.run import Load


def _inbox(bound: Bound) -> Path:
    return platformdirs.user_cache_path("pibench") / "received" / digests.of_value(bound.files)


class Worker:
    def __init__(self, device: str, tuning: Tuning) -> None:
        self._device, self._tuning = device, tuning
        self._backend: Backend | None = None

    def describe(self, engine: str) -> tuple[Numerics, dict[str, str]]:
        return numerics_of(engine, self._device, self._tuning), environment.describe()

    def lacking(self, bound: Bound, part: Part) -> list[str]:
        """The files of a local folder that have to be sent here. The hub's are fetched from the hub."""
        found = {} if bound.revision else model_files.hash_folder(_inbox(bound), part)
        return (
            [] if bound.revision else [name for name in bound.files if found.get(name) != bound.files[name]]
        )

    def receive(self, bound: Bound, name: str, piece: bytes, first: bool) -> None:
        _inbox(bound).mkdir(parents=True, exist_ok=True)
        with (_inbox(bound) / name).open("wb" if first else "ab") as file:
            file.write(piece)

    def load(self, arms: Sequence[tuple[LocatedArm, Binding]]) -> Load:
        self._backend = None  # Free the last model first.
        model = _checked(arms[0][1].model, "model")
        here = [
            attrs.evolve(
                arm,
                images=None,
                model=model,
                adapter=_checked(one.adapter, "adapter") if one.adapter else None,
            )
            for arm, one in arms
        ]
        self._backend = open_backend(here, self._device, self._tuning)
        return self._backend.load

    def exchange(self, requests: Sequence[Request]) -> Record:
        """Take on more requests, and work until one of all those held is answered."""
        assert self._backend is not None
        for request in requests:
            self._backend.submit(request)
        return next(self._backend.records())


def _checked(bound: Bound, part: Part) -> Path:
    folder = model_files.locate(Path(), bound, part) if bound.revision else _inbox(bound)
    if changes := digests.differences(bound.files, model_files.hash_folder(folder, part), f"{bound.source}/"):
        raise Mismatch("A worker's files differ from the bindings:", changes)
    return folder
