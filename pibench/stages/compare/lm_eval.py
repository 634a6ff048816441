"""What lm-evaluation-harness writes with --log_samples: one line for each document and filter."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pibench import digests
from pibench.errors import BadInput
from pibench.stages.compare.result import (
    MAX_JSON_BYTES,
    Log,
    Result,
    cluster_in,
    expecting,
    number,
    read_json,
)
from pibench.tables.table import MAX_ROWS, refuse_past

_DATE = r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:\.\d+)?"
_SAMPLES = re.compile(rf"samples_(.+)_({_DATE})\.jsonl")
# Older versions do not list the metrics. There, they are the fields other than these.
_FIELDS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"}


def holds_samples(path: Path) -> bool:
    try:
        first = json.loads(next(_lines(path), (0, b""))[1])
    except (ValueError, RecursionError):
        return bool(_SAMPLES.fullmatch(path.name))
    return isinstance(first, dict) and "doc_id" in first and "resps" in first


def is_summary(document: dict[str, Any]) -> bool:
    return "results" in document and "configs" in document


def samples_of(summary: Path) -> list[Path]:
    """One run's files end in the same time."""
    date = re.search(rf"{_DATE}$", summary.stem)
    if files := sorted(summary.parent.glob(f"samples_*_{date[0]}.jsonl")) if date else []:
        return files
    raise BadInput(
        f"{summary} holds only totals, and no sample file of its run lies beside it. "
        "Run lm-eval with --log_samples."
    )


def read(path: Path, name: str | None, cluster: str | None) -> Log:
    named = _SAMPLES.fullmatch(path.name)
    task, (model, planned) = (named[1], _run(path, *named.groups())) if named else (None, (path.stem, None))
    results: list[Result] = []
    for line, content in _lines(path):
        where = f"{path}, line {line}"
        with expecting("an lm-eval sample", where):
            results += _results(json.loads(content), name or model, task, where, cluster)
    found = len({result.item for result in results})
    short = f"{path} holds {found:,} items, and the summary of its run counts {planned}."
    return Log(results, [] if planned in (None, found) else [short])


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as file:
        for line, content in enumerate(iter(lambda: file.readline(MAX_JSON_BYTES + 1), b""), 1):
            refuse_past(MAX_JSON_BYTES, len(content), "bytes in a line", path)
            refuse_past(MAX_ROWS, line, "lines", path)
            if content.strip():
                yield line, content


def _run(path: Path, task: str, date: str) -> tuple[str, int | None]:
    """The model and the number of items. Without a summary, lm-eval's folder still has the model's name."""
    folder = path.resolve().parent.name
    summary = next(path.parent.glob(f"*_{date}.json"), None)
    if summary is None:
        return folder, None
    with expecting("an lm-eval summary", summary):
        run = read_json(summary)
        planned = run.get("n-samples", {}).get(task, {}).get("effective")
        return str(run.get("model_name") or folder), None if planned is None else int(planned)


def _results(sample: Any, arm: str, task: str | None, where: str, cluster: str | None) -> Iterator[Result]:
    question = digests.of_bytes(json.dumps([sample["doc"], str(sample["target"])], sort_keys=True).encode())
    unlisted = [name for name in sample if name not in _FIELDS and not name.endswith("_hash")]
    for metric in sample.get("metrics", unlisted):
        yield Result(
            arm=arm,
            item=str(sample["doc_id"]),
            value=number(sample[metric]),
            where=where,
            tool="lm-eval",
            task=task,
            filter=str(sample["filter"]) if "filter" in sample else None,
            metric=metric,
            cluster=cluster_in(sample["doc"], cluster),
            question=question,
            prompt=str(sample.get("prompt_hash") or ""),
        )
