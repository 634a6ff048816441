"""The copy of a study that a report holds. A copy of that copy has the same files."""

from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Any

from attrs import frozen

from pibench import digests, disk, storage
from pibench.environment import LOCK_VARIANTS
from pibench.journal import Journal
from pibench.stages.review import report_files
from pibench.stages.score import Scores
from pibench.study import Study, model_files
from pibench.study.bindings import Bound

FOLDER, INPUTS = "study", "inputs.json"


@frozen(kw_only=True)
class Scoring:
    """runs/scoring.json: how long these results took to score when they were first reported."""

    format: int = 1
    results_digest: str
    seconds: float


@frozen(kw_only=True)
class Inputs:
    """inputs.json: the files from which the pages and tables were made."""

    format: int = 1
    files: dict[str, str]


@frozen
class AdapterFile:
    """Its digest comes from the bindings, so that checking a report never opens a path that it names."""

    adapter: Bound
    name: str


@frozen
class KeptLines:
    """The entries of a journal that are in use, as they are stored."""

    journal: Journal[Any]
    kept: list[bool]

    def __iter__(self) -> Iterator[bytes]:
        return compress(self.journal.lines(), self.kept)


Content = Path | bytes | AdapterFile | KeptLines


def scoring_path(study: Study) -> Path:
    return study.runs / "scoring.json"


def contents(study: Study, scores: Scores) -> dict[str, Content]:
    """What goes into the copy, by its path in the report."""
    configs = (study.protocol_path, study.plan_path, study.bindings_path)
    evidence = [
        study.rulings.path,
        *(study.lock_path.with_name(name) for name in LOCK_VARIANTS),
        *(path for path in study.audits.rglob("*") if not path.name.startswith(".")),
    ]
    kept = [study.lock_path, study.run_path, scoring_path(study), *study.data_files(), *report_files(study)]
    kept += [path for path in evidence if path.is_file()]
    attempts = [scored.attempt for scored in scores.attempts]
    used = {id(record) for attempt in attempts for record in attempt.records}
    files: dict[str, Content] = {
        **{f"configs/{path.name}": path for path in configs},
        **{path.relative_to(study.root).as_posix(): path for path in kept},
        **dict(_local_adapters(study)),
        "runs/records.jsonl": KeptLines(study.records, [id(record) in used for record in scores.journal]),
    }
    if steps := storage.lines_bytes(step for one in attempts for step in one.journalled_steps()):
        files["runs/steps.jsonl"] = steps
    return {f"{FOLDER}/{name}": files[name] for name in sorted(files)}


def digest_of(content: Content) -> str:
    if isinstance(content, AdapterFile):
        return content.adapter.files[content.name]
    if isinstance(content, Path):
        with disk.reading(content):
            return digests.of_file(content)
    return digests.of_pieces(_pieces(content))


def _pieces(content: bytes | KeptLines) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else content


def write(study: Study, content: Content, target: Path) -> None:
    """An adapter's file that has gone is left out, for the comparison of digests to name."""
    if isinstance(content, AdapterFile):
        content = model_files.locate(study.root, content.adapter, "adapter") / content.name
    if not isinstance(content, Path):
        with disk.replacing(target) as file:
            file.writelines(_pieces(content))
    elif content.is_file():
        disk.copy(content, target)


def _local_adapters(study: Study) -> Iterator[tuple[str, AdapterFile]]:
    """One that lies in data/ keeps its place. Any other goes where `model_files.locate` finds it."""
    for binding in study.bindings().arms.values():
        if (bound := binding.adapter) and bound.revision is None:
            place = PurePosixPath(bound.source)
            if place.parts[:1] != ("data",) or ".." in place.parts:
                place = PurePosixPath(
                    "data/adapters", model_files.digest_of(bound.files, model_files.ADAPTER)
                )
            yield from ((str(place / name), AdapterFile(bound, name)) for name in bound.files)
