"""The file behind `--score MODULE:FUNCTION`, found and read without running it."""

import ast
import re
import sys
from pathlib import Path

from attrs import frozen

from pibench import disk
from pibench.errors import BadInput


@frozen
class ScorerFile:
    """`path` is its place in the study."""

    path: str
    function: str
    source: bytes

    @property
    def name(self) -> str:
        return f"{self.path}:{self.function}"


def read_scorer(named: str) -> ScorerFile:
    module, _, function = named.rpartition(":")
    if not module or not function.isidentifier():
        raise BadInput(f"--score: expected MODULE:FUNCTION or FILE.py:FUNCTION, found {named!r}.")
    path = Path(module).expanduser() if module.endswith(".py") else _file_of(module)
    source = disk.read_bytes(path)
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise BadInput(f"{path} is not valid Python: {error}") from None
    if neighbours := _neighbours_imported(tree, path):
        raise BadInput(
            f"{path} imports {', '.join(neighbours)} from beside it, and only that one file is hashed into "
            "the study. Move the code that it needs into it."
        )
    return ScorerFile(f"data/scorer/{re.sub(r'[^A-Za-z0-9_]', '_', path.stem)}.py", function, source)


def _file_of(module: str) -> Path:
    """importlib would run each parent package in order to find it."""
    for folder in (Path.cwd(), *map(Path, sys.path)):
        place = folder.joinpath(*module.split("."))
        for path in (place / "__init__.py", place.parent / f"{place.name}.py"):
            if path.is_file():
                return path
    raise BadInput(f"--score: there is no module {module!r} in this folder or on Python's path.")


def _neighbours_imported(tree: ast.AST, path: Path) -> list[str]:
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names.add("." * node.level + (node.module or ""))
    beside = {file.stem for file in path.parent.glob("*.py")} - {path.stem}
    beside |= {file.parent.name for file in path.parent.glob("*/__init__.py")}
    return sorted(name for name in names if name.startswith(".") or name.partition(".")[0] in beside)
