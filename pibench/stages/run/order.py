"""What the user asks for."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar, get_args

from attrs import Factory, field, frozen

from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.study.protocol import Engine

P = ParamSpec("P")
R = TypeVar("R")

Sources = str | Path | Sequence[str | Path]


@frozen(kw_only=True)
class Order:
    """The options of `pibench run`, under the same names. docs/run.md describes them."""

    questions: str | Path = field(kw_only=False)
    model: str | Path
    out: str | Path
    adapters: Sources = ()
    checkpoints: Sources = ()
    score: str | None = None
    tolerance: str | float | None = None
    match_case: bool = False
    cluster: str | None = None
    system: str | None = None
    template_options: Mapping[str, Any] = Factory(dict)
    max_new_tokens: int = 256
    limit: int | None = None
    amend: str | None = None
    engine: Engine | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    tuning: Tuning = Factory(Tuning)

    def __attrs_post_init__(self) -> None:
        if problems := list(self._problems()):
            raise BadInput("These options cannot be used:", problems)

    def _problems(self) -> Iterator[str]:
        if not (self.adapters or self.checkpoints):
            yield "there is nothing to compare with the model. Give --adapter or --checkpoint."
        for name, value in (("--max-new-tokens", self.max_new_tokens), ("--limit", self.limit)):
            if value is not None and (type(value) is not int or value < 1):
                yield f"{name}: expected a whole number from 1, found {value!r}"
        if self.engine not in (None, *get_args(Engine)):
            yield f"--engine: expected {' or '.join(get_args(Engine))}, found {self.engine!r}"
        if self.device not in ("cpu", "cuda"):
            yield f"--device: expected cpu or cuda, found {self.device!r}"
        if not isinstance(self.score, str | None):
            yield "--score: expected a kind, or FILE.py:FUNCTION. A function must be in a file, to be hashed."


def taking(fields: Callable[P, Order]) -> Callable[[Callable[[Order], R]], Callable[P, R]]:
    """Let a function of an order be called with the order's fields, which are so written only once."""

    def decorate(function: Callable[[Order], R]) -> Callable[P, R]:
        @functools.wraps(function)
        def with_fields(*args: P.args, **kwargs: P.kwargs) -> R:
            return function(fields(*args, **kwargs))

        returned = inspect.signature(function).return_annotation
        vars(with_fields)["__signature__"] = inspect.signature(fields).replace(return_annotation=returned)
        return with_fields

    return decorate
