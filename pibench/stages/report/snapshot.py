"""The copy of a study that a report holds. A copy of that copy has the same files."""

import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from attrs import frozen

from pibench import digests, storage
from pibench.environment import LOCK_VARIANTS
from pibench.stages.review import report_files
from pibench.stages.score import Scores
from pibench.study import Study, model_files
from pibench.study.bindings import Bound
from pibench.study.run import JournalledStep

FOLDER = "study"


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


Content = Path | bytes | AdapterFile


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
    used = {record.request: record for scored in scores.attempts for record in scored.attempt.records}
    files: dict[str, Content] = {
        **{f"configs/{path.name}": path for path in configs},
        **{path.relative_to(study.root).as_posix(): path for path in kept},
        **dict(_local_adapters(study)),
        "runs/records.jsonl": storage.lines_bytes(used.values()),
    }
    if steps := storage.lines_bytes(_steps(scores)):
        files["runs/steps.jsonl"] = steps
    return {f"{FOLDER}/{name}": files[name] for name in sorted(files)}


def digest_of(content: Content) -> str:
    if isinstance(content, AdapterFile):
        return content.adapter.files[content.name]
    return digests.of_bytes(content) if isinstance(content, bytes) else digests.of_file(content)


def write(study: Study, content: Content, target: Path) -> None:
    """An adapter's file that has gone is left out, for the comparison of digests to name."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, AdapterFile):
        content = model_files.locate(study.root, content.adapter, "adapter") / content.name
    if isinstance(content, bytes):
        target.write_bytes(content)
    elif content.is_file():
        shutil.copyfile(content, target)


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


def _steps(scores: Scores) -> Iterator[JournalledStep]:
    for attempt in (scored.attempt for scored in scores.attempts):
        for number, step in enumerate(attempt.trail.steps, 1):
            yield JournalledStep(
                arm=attempt.arm,
                task=attempt.task,
                item=attempt.item.id,
                opening=attempt.requests[0].digest if attempt.requests else "",
                number=number,
                node=step.node,
                detail=step.detail,
            )
