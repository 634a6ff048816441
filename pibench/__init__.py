"""Is my fine-tune better than its base? An answer that a stranger can check.

These functions do what the commands of the same names do. Each is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pibench.engine.jobs import Tuning
    from pibench.errors import PibenchError
    from pibench.stages.check import check
    from pibench.stages.compare import compare
    from pibench.stages.diff import diff
    from pibench.stages.replicate import replicate
    from pibench.stages.run import dry_run, run

__all__ = ["PibenchError", "Tuning", "check", "compare", "diff", "dry_run", "replicate", "run"]

_HOMES = {"PibenchError": "errors", "Tuning": "engine.jobs", "dry_run": "stages.run"}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'pibench' has no attribute {name!r}")
        return getattr(import_module(f"pibench.{_HOMES.get(name, f'stages.{name}')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
