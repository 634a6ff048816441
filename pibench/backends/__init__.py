"""From requests to records. Importing this package loads no torch."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

from attrs import frozen

from pibench import environment
from pibench.engine.jobs import INVARIANT_VERSION, MLX_VERSION, REFERENCE_VERSION, Tuning
from pibench.extras import require
from pibench.records import Numerics, Record, Request, Setup
from pibench.study.run import Load


@frozen
class LocatedArm:
    """An arm whose folders have been checked against its bindings. `source` names its model."""

    name: str
    source: str
    setup: Setup
    model: Path
    adapter: Path | None
    images: Path | None = None


@frozen
class ServedArm:
    """`source` is the model's name on its server, and `reported` what that said of it at binding."""

    name: str
    source: str
    setup: Setup
    reported: dict[str, str]
    images: Path | None = None


class Backend(Protocol):
    load: Load

    def submit(self, request: Request) -> None: ...

    def records(self) -> Iterator[Record]:
        """Yield a record for each request as it ends. More may be submitted meanwhile."""


def numerics_of(engine: str, device: str, tuning: Tuning) -> Numerics:
    libraries = {name: version(name) for name in ("transformers", "tokenizers")}
    if engine == "mlx":
        for module in ("mlx_lm", "mlx_vlm"):
            require(module, "mlx")
        libraries |= {name: version(name) for name in ("mlx", "mlx-lm", "mlx-vlm")}
        return Numerics(engine, MLX_VERSION, libraries | {"cpu": environment.cpu()})
    if engine == "invariant":
        if device == "cuda":
            from pibench.engine import cuda

            libraries |= cuda.hardware()
        return Numerics(engine, INVARIANT_VERSION, libraries)
    from pibench.engine.reference import hardware

    libraries |= {name: version(name) for name in ("torch", "peft")}
    return Numerics(engine, REFERENCE_VERSION, libraries | hardware(device, tuning))


def loaded_together(arms: Sequence[LocatedArm]) -> list[list[LocatedArm]]:
    """`invariant` serves a base and all its adapters at once.

    peft may change the base while it loads an adapter, so `reference` loads a fresh one for each.
    """
    groups: dict[tuple[str | None, ...], list[LocatedArm]] = {}
    for arm in arms:
        setup = arm.setup
        own_load = setup.adapter if setup.numerics.engine == "reference" else None
        groups.setdefault((setup.numerics.engine, setup.weights, setup.config, own_load), []).append(arm)
    return list(groups.values())


def open_backend(arms: Sequence[LocatedArm], device: str, tuning: Tuning) -> Backend:
    from pibench.backends.local import LocalBackend

    return LocalBackend(arms, device, tuning)
