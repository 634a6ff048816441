"""A judge, drafter or answerer that a YAML file names. Its answers are journalled, so none is asked twice."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast, get_args

from pibench import journal
from pibench.backends import Backend, ServedArm, open_backend, services
from pibench.backends.naming import backend_of
from pibench.backends.services.backend import ServedBackend
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.records import Record
from pibench.stages.asking import Exchange, T, Talk
from pibench.stages.bind import bind_served
from pibench.stages.drive import drive
from pibench.stages.generate import locate_arm
from pibench.stages.setups import setup_of
from pibench.study.protocol import LOCAL_BACKENDS, Arm, BackendName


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


class Model:
    """Its weights are loaded only if something has no answer in `folder` yet."""

    def __init__(self, arm: Arm, folder: Path, tuning: Tuning) -> None:
        self._folder = folder
        if arm.served:
            binding = bind_served(arm)
            self.setup = setup_of(arm, binding, None, services.numerics_of(arm.backend))
            served = ServedArm(arm.name, arm.model, self.setup, binding.reported)
            self._open: Callable[[], Backend] = lambda: ServedBackend(served, tuning)
        else:
            located = locate_arm(arm, None, "cpu", tuning)
            self.setup, self._open = located.setup, lambda: open_backend([located], "cpu", tuning)
        self.fresh = 0

    def finish(self, exchanges: Sequence[Exchange[Any]]) -> None:
        with journal.exclusive(self._folder):
            kept = journal.Journal(self._folder / "records.jsonl", Record)
            records = {record.request: record for record in kept.read()}

            def keep(record: Record) -> Record:
                kept.append(record)
                self.fresh += 1
                return record

            for exchange in exchanges:
                exchange.catch_up(records)
            if unfinished := [exchange for exchange in exchanges if exchange.request]:
                drive(unfinished, self._open(), records, keep)

    def talk(self, talks: Sequence[Talk[T]]) -> list[Exchange[T]]:
        self.finish(exchanges := [Exchange(self.setup, talk) for talk in talks])
        return exchanges
