"""YAML files and environment variables as the ragas-template project has them."""

import io
import os
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any, TypeVar, get_args

import attrs
import dotenv
import yaml

from pibench import disk, progress, storage
from pibench.errors import BadInput

T = TypeVar("T")

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        storage.unique_keys([(str(key.value), None) for key, _ in node.value])
        return super().construct_mapping(node, deep)


def load_dotenv() -> None:
    """From the current folder. A variable that is already set wins."""
    if (path := Path(".env")).is_file():
        dotenv.load_dotenv(stream=io.StringIO(disk.text_of(disk.read_bytes(path), path), newline=None))


def seconds_in(*variables: str) -> float | None:
    """From the first of these that is set."""
    for name in variables:
        if text := os.getenv(name, "").strip():
            if not text.replace(".", "", 1).isdecimal() or not float(text):
                raise BadInput(f"{name} must be a number above 0. Found {text!r}.")
            return float(text)
    return None


def read_yaml(path: Path, kind: type[T]) -> T:
    """That project ignores unknown keys, so its files may have some.

    Here each is named, and then left out.
    """
    if len(content := disk.read_bytes(path)) > MAX_BYTES:
        raise BadInput(f"{path} is larger than {MAX_BYTES:,} bytes, which is the limit.")
    try:
        value = _as_json(yaml.load(content, _Loader), iter(range(MAX_VALUES)))
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    except (RecursionError, StopIteration):
        raise BadInput(f"{path} nests too deeply, or holds over {MAX_VALUES:,} values.") from None
    return storage.structure(_known(value, kind, f"{path}: "), kind, str(path))


def _as_json(value: Any, allowance: Iterator[int]) -> Any:
    """Aliases can make a short file stand for billions of values, hence the allowance."""
    next(allowance)
    if isinstance(value, dict):
        return {str(key): _as_json(part, allowance) for key, part in value.items()}
    if isinstance(value, list):
        return [_as_json(part, allowance) for part in value]
    return value.isoformat() if isinstance(value, date) else value


def _known(value: Any, kind: Any, where: str) -> Any:
    """A key with no value counts as absent."""
    kind = next((one for one in (kind, *get_args(kind)) if attrs.has(one)), None)
    if kind is None or not isinstance(value, dict):
        return value
    fields = attrs.fields_dict(kind)
    for name in (name for name in value if name not in fields):
        progress.notice(f"Warning: {where}{name} is not a setting, and has no effect.")
    return {
        name: _known(part, fields[name].type, f"{where}{name}.")
        for name, part in value.items()
        if name in fields and part is not None
    }
