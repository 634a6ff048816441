"""The driver's side: start the workers, see that they are alike, and keep them busy."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from pibench import progress
from pibench.backends import LocatedArm
from pibench.backends.cluster.shares import Shares
from pibench.backends.cluster.worker import Worker
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput, Incomplete, PibenchError
from pibench.extras import require
from pibench.records import Numerics, Record, Request
from pibench.study.bindings import Binding, Bound
from pibench.study.model_files import Part
from pibench.study.run import Load

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
require("ray", "ray")

import ray  # noqa: E402
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy  # noqa: E402

_PIECE_BYTES = 16 * 2**20
_USUAL_BATCH = 64


def _get(call: Any) -> Any:
    """A worker's error, as if it had happened here."""
    try:
        return ray.get(call)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, PibenchError | OSError):
            raise error.cause from None
        raise


@contextmanager
def connected(address: str, bindings: Mapping[str, Binding]) -> Iterator["Cluster"]:
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise BadInput(f"No Ray cluster answers at {address}: {error}") from None
    try:
        yield Cluster(bindings)
    except ray.exceptions.RayActorError as error:
        raise Incomplete(
            "A worker could not start or load. Repeat the command to go on.", str(error).splitlines()
        ) from None
    finally:
        ray.shutdown()


class Cluster:
    """Call `numerics` first: it starts the workers."""

    def __init__(self, bindings: Mapping[str, Binding]) -> None:
        self._bindings = bindings
        self._workers: dict[Any, dict[str, str]] = {}

    def numerics(self, engine: str, device: str, tuning: Tuning) -> Numerics:
        workers = dict(_start_workers(device, tuning))
        if not workers:
            raise BadInput(f"The Ray cluster offers no {'GPU' if device == 'cuda' else 'CPU'}.")
        described = _get([worker.describe.remote(engine) for worker in workers])
        require_alike(
            [(name, numerics) for name, (numerics, _) in zip(workers.values(), described, strict=True)]
        )
        self._workers = {worker: found for worker, (_, found) in zip(workers, described, strict=True)}
        return described[0][0]  # type: ignore[no-any-return]

    def open(self, arms: Sequence[LocatedArm], device: str, tuning: Tuning) -> "ClusterBackend":
        bound_arms = [(arm, self._bindings[arm.name]) for arm in arms]
        # One worker at a time, as those of a node share what has been sent.
        for worker in self._workers:
            _send(worker, bound_arms[0][1].model, "model", arms[0].model)
            for arm, binding in bound_arms:
                if arm.adapter and binding.adapter:
                    _send(worker, binding.adapter, "adapter", arm.adapter)
        loads = _get([worker.load.remote(bound_arms) for worker in self._workers])
        slowest = max(loads, key=lambda load: load.seconds)
        load = attrs.evolve(slowest, workers=tuple(self._workers.values()))
        return ClusterBackend(self._workers, load, 2 * (tuning.batch_size or _USUAL_BATCH))


def _start_workers(device: str, tuning: Tuning) -> Iterator[tuple[Any, str]]:
    """One for each GPU, or one for each node with all its CPUs."""
    for node in (node for node in ray.nodes() if node["Alive"]):
        cpus, gpus = (int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))
        wants: dict[str, Any] = {"num_gpus": 1, "num_cpus": 0} if device == "cuda" else {"num_cpus": cpus}
        place = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        for _ in range(gpus if device == "cuda" else min(cpus, 1)):
            actor: Any = ray.remote(Worker)
            yield (
                actor.options(scheduling_strategy=place, **wants).remote(device, tuning),
                node["NodeManagerAddress"],
            )


def require_alike(workers: Sequence[tuple[str, Numerics]]) -> None:
    if any(numerics != workers[0][1] for _, numerics in workers):
        lines = (f"{name}: {one.engine} {one.version}, {one.depends_on}" for name, one in workers)
        raise BadInput(
            "The workers differ in a way that would change bits. Use machines that are alike:", lines
        )


def _send(worker: Any, bound: Bound, part: Part, folder: Path) -> None:
    for name in _get(worker.lacking.remote(bound, part)):
        with (folder / name).open("rb") as file:
            for number, piece in enumerate(iter(partial(file.read, _PIECE_BYTES), b"")):
                _get(worker.receive.remote(bound, name, piece, number == 0))


class ClusterBackend:
    """A worker holds at most `window` requests. If it dies, they go to the others."""

    def __init__(self, workers: dict[Any, dict[str, str]], load: Load, window: int) -> None:
        self.load, self._workers, self._window = load, workers, window
        self._shares = Shares(workers)
        self._held: dict[Any, dict[str, Request]] = {worker: {} for worker in workers}
        self._calls: dict[Any, Any] = {}

    def submit(self, request: Request) -> None:
        self._shares.add(request)

    def records(self) -> Iterator[Record]:
        while self._keep_busy():
            [call], _ = ray.wait(list(self._calls))
            worker = self._calls.pop(call)
            try:
                record = _get(call)
            except ray.exceptions.RayActorError:
                self._lose(worker)
                continue
            del self._held[worker][record.request]
            yield record

    def _keep_busy(self) -> bool:
        for worker in [worker for worker in self._held if worker not in self._calls.values()]:
            held = self._held[worker]
            more = self._shares.take(worker, self._window - len(held), idle=not held)
            held.update((request.digest, request) for request in more)
            if held:
                self._calls[worker.exchange.remote(more)] = worker
        return bool(self._calls)

    def _lose(self, worker: Any) -> None:
        del self._workers[worker]
        self._shares.lose(worker, self._held.pop(worker).values())
        if not self._workers:
            raise Incomplete(
                "Every worker has died. What they answered is kept: repeat the command to go on."
            )
        progress.notice(f"A worker died. Its requests go to the other {len(self._workers)}.")
