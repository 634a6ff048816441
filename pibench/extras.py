"""Libraries that only some users need."""

from importlib.util import find_spec

from pibench.errors import BadInput


def require(module: str, extra: str) -> None:
    """Refuse, with the command that installs it, unless `module` can be imported."""
    try:
        found = find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent package is missing.
        found = False
    if not found:
        raise BadInput(f'{module} is not installed. In pibench\'s folder, run: pip install ".[{extra}]"')
