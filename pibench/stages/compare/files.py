"""Which files a user's paths mean, and which format each is in."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pibench import disk
from pibench.errors import BadInput
from pibench.stages.compare import inspect_log, lm_eval, long_table, rag_run
from pibench.stages.compare.result import Log, read_json


def read_logs(paths: Sequence[Path], arms: Sequence[str], cluster: str | None) -> list[Log]:
    """A log's arm is named after its model, unless one of `arms` is its path, or that of its folder."""
    logs: dict[Path, Log] = {}
    for given in paths:
        with disk.reading(given):
            for path, log in (_in_folder if given.is_dir() else _in)(given, arms, cluster):
                logs.setdefault(path.resolve(), log)
    return list(logs.values())


def _arm_of(path: Path, given: Path, arms: Sequence[str]) -> str | None:
    """The nearest of the places from the log up to the path that was given."""
    places = (place for place in (path, *path.parents) if place.is_relative_to(given))
    return next((arm for place in places for arm in arms if Path(arm) == place), None)


def _in(path: Path, arms: Sequence[str], cluster: str | None) -> Iterator[tuple[Path, Log]]:
    document, name = _document(path), _arm_of(path, path, arms)
    if lm_eval.is_summary(document):
        yield from ((one, lm_eval.read(one, name, cluster)) for one in lm_eval.samples_of(path))
    else:
        yield path, _log(path, document, name, cluster) or long_table.read(path, arms, cluster)


def _in_folder(folder: Path, arms: Sequence[str], cluster: str | None) -> list[tuple[Path, Log]]:
    if rag_run.is_run(folder):
        return [(folder, rag_run.read(folder, _arm_of(folder, folder, arms), cluster))]
    files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    logs = [
        (path, log)
        for path in files
        if (log := _log(path, _document(path), _arm_of(path, folder, arms), cluster))
    ]
    if not logs:
        raise BadInput(f"{folder} holds no lm-eval sample file and no Inspect log. Name a table by its file.")
    return logs


def _log(path: Path, document: dict[str, Any], name: str | None, cluster: str | None) -> Log | None:
    if path.suffix.lower() == ".eval":
        return inspect_log.read_archive(path, name, cluster)
    if path.suffix.lower() == ".jsonl" and lm_eval.holds_samples(path):
        return lm_eval.read(path, name, cluster)
    return inspect_log.read_document(path, document, name, cluster) if inspect_log.is_log(document) else None


def _document(path: Path) -> dict[str, Any]:
    """The one object that a .json file holds, or else nothing."""
    if path.suffix.lower() != ".json":
        return {}
    try:
        document = read_json(path)
    except (ValueError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError) and error.msg == "Extra data":
            return {}  # A table with one object a line.
        raise BadInput(f"{path} is not valid JSON, or is cut short: {error}") from None
    return document if isinstance(document, dict) else {}
