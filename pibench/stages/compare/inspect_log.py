"""Inspect's logs: one JSON document, or an archive with a header and a member for each sample and epoch."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from pibench import archives, digests
from pibench.errors import BadInput
from pibench.stages.compare.result import MAX_JSON_BYTES, Log, Result, cluster_in, expecting, number
from pibench.tables.table import MAX_ROWS, refuse_past

NEWEST_VERSION = 2
# As in Inspect's own value_to_float, which however counts anything else as 0.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}

# A result that awaits its metric, and whose value says why a score may be lacking; and the scores.
_Sample = tuple[Result, dict[str, float | str]]


def is_log(document: dict[str, Any]) -> bool:
    return isinstance(document.get("eval"), dict) and "version" in document


def read_document(path: Path, document: Any, name: str | None, cluster: str | None) -> Log:
    with expecting("an Inspect log", path):
        return _read(path, document, document.get("samples") or (), name, cluster)


def read_archive(path: Path, name: str | None, cluster: str | None) -> Log:
    with archives.opened(path) as archive, expecting("an Inspect log", path):
        # Inspect writes a sample again under the same name when it retries, and the last one counts.
        members = {member.filename: member for member in archive.members}
        largest = max((member.file_size for member in archive.members), default=0)
        refuse_past(MAX_JSON_BYTES, largest, "bytes in one member", path)
        # A run that was killed has no header yet.
        header = members["header.json" if "header.json" in members else "_journal/start.json"]
        names = (name for name in members if name.startswith("samples/") and name.endswith(".json"))
        samples = (json.loads(archive.read(members[name])) for name in names)
        return _read(path, json.loads(archive.read(header)), samples, name, cluster)


def _read(path: Path, header: Any, samples: Iterable[Any], name: str | None, cluster: str | None) -> Log:
    if header["version"] > NEWEST_VERSION:
        raise BadInput(f"{path} has version {header['version']}; pibench reads up to {NEWEST_VERSION}.")
    run = header["eval"]
    blank = Result(
        arm=name or str(run["model"]),
        item="",
        value="it was planned, but is not in the log",
        where=str(path),
        tool="Inspect",
        task=str(run["task"]),
    )
    found = [_sample(blank, sample, cluster) for sample in samples]
    metrics = dict.fromkeys(metric for _, scores in found for metric in scores)
    if not metrics:
        raise BadInput(f"{path} holds no scored sample. Run Inspect with a scorer, and let it log samples.")
    planned, epochs = run["dataset"].get("sample_ids") or (), run["config"].get("epochs") or 1
    refuse_past(MAX_ROWS, max(len(planned) * int(epochs), len(found)) * len(metrics), "scores", path)
    seen = {(one.item, one.epoch) for one, _ in found}
    found += [
        (attrs.evolve(blank, item=str(item), epoch=str(epoch)), {})
        for item in planned
        for epoch in range(1, epochs + 1)
        if (str(item), str(epoch)) not in seen
    ]
    results = [
        attrs.evolve(one, metric=metric, value=scores.get(metric, one.value))
        for one, scores in found
        for metric in metrics
    ]
    status = header.get("status", "started")
    return Log(results, [] if status == "success" else [f"The run in {path} has the status {status!r}."])


def _sample(blank: Result, sample: Any, cluster: str | None) -> _Sample:
    failure = None
    if error := sample.get("error"):
        failure = f"it ended in an error: {error['message']:.200}"
    elif sample.get("invalidation"):
        failure = "it was marked as invalid"
    result = attrs.evolve(
        blank,
        item=str(sample["id"]),
        epoch=str(sample["epoch"]),
        value=failure or "it was not scored",
        cluster=cluster_in(sample.get("metadata") or {}, cluster),
        question=_question(sample),
    )
    return result, {} if failure else dict(_scores(sample.get("scores") or {}))


def _question(sample: Any) -> str:
    """Messages get random ids, which are left out."""
    asked = sample["input"]
    if not isinstance(asked, str):
        asked = [[message["role"], _text(message["content"])] for message in asked]
    return digests.of_value([asked, sample.get("choices"), sample["target"]])


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _scores(scores: dict[str, Any]) -> Iterator[tuple[str, float | str]]:
    for scorer, score in scores.items():
        if isinstance(value := score["value"], dict):
            yield from ((f"{scorer}/{key}", _value(part)) for key, part in value.items())
        else:
            yield scorer, _value(value)


def _value(value: object) -> float | str:
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(_GRADES.get(value, _WORDS.get(value.lower(), value)))
    return number(value)
