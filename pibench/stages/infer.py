"""Answer every planned item that has no record yet."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import attrs

from pibench import digests, environment, folders, progress, storage
from pibench.backends import Backend, LocatedArm, ServedArm, loaded_together, numerics_of, open_backend
from pibench.backends.services.backend import ServedBackend
from pibench.banks import read_banks
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput, Mismatch
from pibench.records import Numerics, Record, Setup
from pibench.stages.drive import drive
from pibench.stages.locate import located_arms, served_arms
from pibench.stages.score import planned_attempts
from pibench.stages.setups import bindings_of, chosen_arms, setups_of, what_changed
from pibench.study import Study
from pibench.study.events import now
from pibench.study.run import Load, Run, Session
from pibench.tasks.attempt import Attempt

OpenBackend = Callable[[Sequence[LocatedArm], str, Tuning], Backend]
FindNumerics = Callable[[str, str, Tuning], Numerics]


@attrs.frozen
class Tally:
    """An arm's records: those made now, and those that were there."""

    fresh: int
    reused: int


class _Recorder:
    """Writes one session into the study's run folder, as it happens."""

    def __init__(self, study: Study, setups: dict[str, Setup], tools: dict[str, str]) -> None:
        before = study.run() if study.run_path.exists() else Run(setups={}, sessions=())
        self._study, self._setups, self._earlier = study, before.setups | setups, before.sessions
        self._started = time.perf_counter()
        self._journalled = {digests.of_value(storage.plain(step)) for step in study.steps.read()}
        self._steps_seen: Counter[Attempt] = Counter()
        self.session = Session(
            id=uuid.uuid4().hex, started=now(), environment=environment.describe(), tools=tools
        )
        self._save()

    def keep(self, record: Record) -> Record:
        record = attrs.evolve(record, session=self.session.id)
        self._study.records.append(record)
        return record

    def keep_steps(self, attempt: Attempt) -> None:
        steps, seen = attempt.trail.steps, self._steps_seen[attempt]
        if len(steps) == seen:
            return
        self._steps_seen[attempt] = len(steps)
        entries = attempt.journalled_steps(seen)
        if new := [one for one in entries if digests.of_value(storage.plain(one)) not in self._journalled]:
            self._study.steps.append(*new)

    def loaded(self, load: Load) -> None:
        self.session = attrs.evolve(self.session, loads=(*self.session.loads, load))
        self._save()

    def finish(self) -> None:
        self.session = attrs.evolve(self.session, seconds=time.perf_counter() - self._started)
        self._save()

    def _save(self) -> None:
        run = Run(setups=self._setups, sessions=(*self._earlier, self.session))
        storage.write_json(self._study.run_path, run)


def infer(
    study: Study,
    tuning: Tuning,
    opener: OpenBackend = open_backend,
    numerics: FindNumerics = numerics_of,
    only: Sequence[str] = (),
) -> dict[str, Tally]:
    protocol, chosen = study.protocol, chosen_arms(study, only)
    if protocol.redacted:
        raise BadInput("This study is a redacted copy, and holds no questions to ask.")
    _refuse_changed_items(study)
    on_engine = any(arm.backend == "huggingface" for arm in chosen)
    setups = setups_of(
        study, numerics(protocol.engine, protocol.device, tuning) if on_engine else None, chosen
    )
    attempts = list(planned_attempts(study, read_banks(study), setups))
    with folders.exclusive(study.runs):
        arms = located_arms(study, setups)
        _explain_changes(study, setups)
        records = {record.request: record for record in study.records.read()}
        tools = {name: version for one in attempts for name, version in one.item.tool_versions.items()}
        recorder = _Recorder(study, setups, tools)
        for attempt in attempts:
            attempt.catch_up(records)
            recorder.keep_steps(attempt)
        if unfinished := {attempt.arm for attempt in attempts if attempt.request}:
            study.log("inference_started")
            local = [arm for arm in arms if arm.name in unfinished]
            served = served_arms(study, {name: setups[name] for name in unfinished})
            for names, start in _backends(local, served, opener, protocol.device, tuning):
                backend = start()
                recorder.loaded(backend.load)
                todo = [attempt for attempt in attempts if attempt.arm in names and attempt.request]
                drive(todo, backend, records, recorder.keep, recorder.keep_steps)
                del backend  # Free this model before the next one loads.
            study.log("inference_finished")
        recorder.finish()
    made = Counter(
        (one.arm, record.session == recorder.session.id) for one in attempts for record in one.records
    )
    return {arm: Tally(fresh=made[arm, True], reused=made[arm, False]) for arm in setups}


def _backends(
    local: Sequence[LocatedArm], served: Sequence[ServedArm], opener: OpenBackend, device: str, tuning: Tuning
) -> Iterator[tuple[set[str], Callable[[], Backend]]]:
    """The names of the arms that each backend answers for, and the way to start it."""
    for arm in served:
        yield {arm.name}, partial(ServedBackend, arm, tuning)
    for group in loaded_together(local):
        start = open_backend if group[0].setup.numerics.engine == "mlx" else opener
        yield {arm.name for arm in group}, partial(start, group, device, tuning)


def infer_on_cluster(
    study: Study, tuning: Tuning, address: str, only: Sequence[str] = ()
) -> dict[str, Tally]:
    from pibench.backends.cluster.driver import connected

    with connected(address, bindings_of(study)) as cluster:
        return infer(study, tuning, cluster.open, cluster.numerics, only)


def _refuse_changed_items(study: Study) -> None:
    """The plan may still be unlocked or changing: it has no part in inference."""
    if study.lock_path.exists():
        locked, found = (
            {**files, study.plan_path.name: ""} for files in (study.lock().files, study.digests())
        )
        if changes := digests.differences(locked, found):
            raise Mismatch("The study differs from its lock. Restore it, or run `pibench lock`.", changes)


def _explain_changes(study: Study, setups: Mapping[str, Setup]) -> None:
    before = study.run().setups if study.run_path.exists() else {}
    for arm, setup in setups.items():
        if arm in before and (changed := what_changed(before[arm], setup)):
            progress.notice(f"{arm}: its last answers are not reused. Changed: {', '.join(changed)}.")
