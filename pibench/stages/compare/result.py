"""What every format is read into."""

import json
import math
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attrs import field, frozen

from pibench.errors import BadInput
from pibench.tables.table import refuse_past
from pibench.wording import one_line

# For a JSON file, a line of a sample file, or a member of an archive: each is held in memory whole.
MAX_JSON_BYTES = 1_000_000_000


@frozen(kw_only=True)
class Result:
    """One arm's value on one item, or in its place a few words on why there is none.

    `question` is a digest, which means the same only within one `tool`. `prompt` is another.
    What a format does not state is None.
    """

    arm: str
    item: str
    value: float | str
    where: str
    tool: str
    task: str | None = None
    filter: str | None = None
    metric: str | None = None
    epoch: str | None = None
    cluster: str | None = None
    question: str | None = None
    prompt: str | None = None


@frozen
class Log:
    """One file's results. `notes` are what the reader of a comparison should know about that file."""

    results: list[Result]
    notes: list[str] = field(factory=list)


def number(value: object) -> float | str:
    if isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    return f"its value, {reprlib.repr(value)}, is not a number"


def cluster_in(fields: dict[str, Any], name: str | None) -> str | None:
    return None if name is None or fields.get(name) is None else str(fields[name])


def read_json(path: Path) -> Any:
    refuse_past(MAX_JSON_BYTES, path.stat().st_size, "bytes", path)
    # Both tools write NaN, which pibench.storage refuses.
    return json.loads(path.read_bytes())


@contextmanager
def expecting(what: str, where: object) -> Iterator[None]:
    """Another tool's file may lack any field, or hold anything in it."""
    try:
        yield
    except KeyError as error:
        raise BadInput(f"{where} is not {what}: it has no {error}.") from None
    except RecursionError:
        raise BadInput(f"{where} is not {what}: it nests too deeply.") from None
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise BadInput(f"{where} is not {what}, or is cut short: {one_line(str(error))}") from None
