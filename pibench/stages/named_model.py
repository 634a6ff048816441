"""A model outside any study, such as a judge. Its answers are journalled, so none is asked twice."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast, get_args

from pibench import progress
from pibench.backends import Backend, LocatedArm, ServedArm, numerics_of, open_backend, services
from pibench.backends.naming import backend_of
from pibench.backends.services.backend import ServedBackend
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.journal import Journal
from pibench.records import Record
from pibench.stages.bind import bind_served
from pibench.stages.drive import drive
from pibench.stages.setups import setup_of
from pibench.study import model_files
from pibench.study.bindings import Binding
from pibench.study.protocol import LOCAL_BACKENDS, Arm, BackendName
from pibench.tasks.attempt import Exchange
from pibench.tasks.item import T, Talk


def arm_named(name: str, folder: Path) -> Arm:
    """From [BACKEND:]MODEL[@REVISION].

    A bare name is one on the server at OPENAI_BASE_URL, if that is set.
    """
    prefix, _, rest = name.partition(":")
    if rest and prefix in get_args(BackendName):
        backend, model = cast(BackendName, prefix), rest
    elif (folder / name).is_dir():
        backend, model = "huggingface", name
    elif found := "openai" if os.getenv("OPENAI_BASE_URL") else backend_of(name):
        backend, model = found, name
    else:
        raise BadInput(
            f"Nothing says who serves {name!r}. Set OPENAI_BASE_URL, or write it as BACKEND:MODEL."
        )
    if backend not in LOCAL_BACKENDS:
        return Arm(name=name, backend=backend, model=model)
    if (folder / model).is_dir():
        return Arm(name=name, backend=backend, model=str(folder / model))
    source, _, revision = model.partition("@")
    return Arm(name=name, backend=backend, model=source, revision=revision or None)


def locate_arm(arm: Arm, engine: str | None, device: str, tuning: Tuning) -> LocatedArm:
    """Bind an arm on the spot. Folders are relative to the current one."""
    here = Path()
    model = model_files.bind(here, arm.model, arm.revision, "model")
    adapter = model_files.bind(here, arm.adapter, arm.adapter_revision, "adapter") if arm.adapter else None
    model_folder = model_files.locate(here, model, "model")
    adapter_folder = model_files.locate(here, adapter, "adapter") if adapter else None
    if arm.backend == "mlx":
        engine = "mlx"
    elif engine is None:
        from pibench.backends.choice import choose_engine

        engine, why = choose_engine(model_folder, [adapter_folder] if adapter_folder else [], device)
        progress.notice(why)
    setup = setup_of(arm, Binding(model, adapter), None, numerics_of(engine, device, tuning))
    return LocatedArm(arm.name, arm.model, setup, model_folder, adapter_folder)


class Model:
    """Its weights are loaded only if something has no answer in `folder` yet. Hold that folder's lock."""

    def __init__(
        self, arm: Arm, folder: Path, tuning: Tuning, engine: str | None = None, device: str = "cpu"
    ) -> None:
        self._journal, self._trace = Journal(folder / "records.jsonl", Record), tuning.trace
        if arm.served:
            binding = bind_served(arm)
            self.setup = setup_of(arm, binding, None, services.numerics_of(arm.backend))
            served = ServedArm(arm.name, arm.model, self.setup, binding.reported)
            self._open: Callable[[], Backend] = lambda: ServedBackend(served, tuning)
        else:
            located = locate_arm(arm, engine, device, tuning)
            self.setup, self._open = located.setup, lambda: open_backend([located], device, tuning)
        self.fresh = 0

    def finish(self, exchanges: Sequence[Exchange[Any]]) -> None:
        records = {one.request: one for one in self._journal.read() if one.logits_sha256 or not self._trace}
        for exchange in exchanges:
            exchange.catch_up(records)
        unfinished = [exchange for exchange in exchanges if exchange.request]
        if 0 < len(unfinished) < len(exchanges):
            progress.notice(
                f"Resuming: {len(exchanges) - len(unfinished)} of {len(exchanges)} answers are there."
            )
        if unfinished:
            drive(unfinished, self._open(), records, self._keep)

    def _keep(self, record: Record) -> Record:
        self._journal.append(record)
        self.fresh += 1
        return record

    def talk(self, talks: Sequence[Talk[T]]) -> list[Exchange[T]]:
        self.finish(exchanges := [Exchange(self.setup, talk) for talk in talks])
        return exchanges
