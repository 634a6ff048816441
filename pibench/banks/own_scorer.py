"""A study's own scoring function. It may come from a stranger, so it runs only when that is asked for.

What it ruled is kept in runs/rulings.jsonl, and every other command reads that.
"""

import inspect
import numbers
import reprlib
import sys
import traceback
from collections.abc import Callable
from functools import cached_property
from types import ModuleType
from typing import Any

from pibench import digests, disk
from pibench.errors import BadInput, Incomplete
from pibench.study import Study
from pibench.study.run import Ruling
from pibench.tasks.custom import CustomItem
from scoring.answers import printable

MAX_REASON = 2000


class Function:
    """`function(output, answer)`, which is also given `row` if it has a parameter of that name."""

    def __init__(self, source: bytes, name: str) -> None:
        """`name` is FILE:FUNCTION."""
        self._source, self.name = source, name
        self._file, _, self._function = name.rpartition(":")
        self._digest = digests.of_bytes(source)

    def key(self, item: CustomItem, answer: str) -> str:
        return digests.of_value([self._digest, self._function, answer, item.reference, item.row])

    def __call__(self, item: CustomItem, answer: str) -> Ruling:
        function, takes_row = self._loaded
        where = f"on the answer {reprlib.repr(answer)} to the item {item.id!r}"
        try:
            result = function(answer, item.reference, **({"row": dict(item.row)} if takes_row else {}))
        except (Exception, SystemExit) as error:
            raise BadInput(f"The scorer {self.name} failed {where}: {self._described(error)}") from None
        score, reason = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        # NumPy's truth values are not registered as numbers.
        if not (isinstance(score, numbers.Real) or type(score).__name__ == "bool") or not 0 <= score <= 1:
            raise BadInput(
                f"The scorer {self.name} returned {reprlib.repr(result)} {where}. "
                "Return True, False or a number from 0 to 1, or a pair of that and a reason."
            )
        reason = f"{self._function} gave {float(score):g}" if reason is None else str(reason)[:MAX_REASON]
        return Ruling(key=self.key(item, answer), score=float(score), reason=printable(reason))

    @cached_property
    def _loaded(self) -> tuple[Callable[..., Any], bool]:
        """From the very bytes that were hashed, and with no bytecode written beside them."""
        module = ModuleType(f"pibench_scorer_{self._digest}")
        sys.modules[module.__name__] = module  # Dataclasses look for their module there.
        try:
            exec(compile(self._source, self._file, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise BadInput(f"Cannot load the scorer {self.name}: {self._described(error)}") from None
        if not callable(function := getattr(module, self._function, None)):
            raise BadInput(f"{self._file} has no function named {self._function!r}.")
        return function, "row" in inspect.signature(function).parameters

    def _described(self, error: BaseException) -> str:
        lines = [
            one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == self._file
        ]
        return f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")


class OwnScorer:
    """Follows `study.own_scorer`."""

    def __init__(self, study: Study, name: str) -> None:
        self._study = study
        self._function = Function(disk.read_bytes(study.root / name.rpartition(":")[0]), name)

    @cached_property
    def _rulings(self) -> dict[str, Ruling]:
        recorded = [] if self._study.own_scorer == "rerun" else self._study.rulings.read()
        return {ruling.key: ruling for ruling in recorded}

    def __call__(self, item: CustomItem, answer: str) -> Ruling:
        if (key := self._function.key(item, answer)) not in self._rulings:
            if self._study.own_scorer == "recorded":
                raise Incomplete(
                    f"The study's own scorer has not judged the answer {reprlib.repr(answer)} to the item "
                    f"{item.id!r}. Read {self._function.name}, and if you trust it, give --run-scorer to "
                    "`pibench score` or `pibench replicate`."
                )
            self._rulings[key] = self._function(item, answer)
            if self._study.own_scorer == "complete":
                self._study.rulings.append(self._rulings[key])
        return self._rulings[key]
