"""Answer a file of prompts, outside any study."""

import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from attrs import field, frozen
from attrs.validators import min_len

from pibench import journal, storage
from pibench.backends import LocatedArm, numerics_of, open_backend
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.records import Message, Record, Request
from pibench.stages import progress
from pibench.stages.setups import setup_of
from pibench.study import model_files
from pibench.study.bindings import Binding
from pibench.study.protocol import Arm


@frozen
class PromptLine:
    id: Any
    messages: tuple[Message, ...] = field(validator=min_len(1))


def read_prompts(path: Path) -> list[PromptLine]:
    lines = storage.read_lines(path, PromptLine)
    if not lines:
        raise BadInput(f"{path} has no prompts.")
    if repeated := [name for name, count in Counter(repr(line.id) for line in lines).items() if count > 1]:
        raise BadInput(f"{path} repeats ids:", repeated)
    return lines


def locate_arm(arm: Arm, engine: str | None, device: str, tuning: Tuning) -> LocatedArm:
    """Bind an arm on the spot. Folders are relative to the current one."""
    here = Path()
    model = model_files.bind(here, arm.model, arm.revision, "model")
    adapter = model_files.bind(here, arm.adapter, arm.adapter_revision, "adapter") if arm.adapter else None
    model_folder = model_files.locate(here, model, "model")
    adapter_folder = model_files.locate(here, adapter, "adapter") if adapter else None
    if arm.backend == "mlx":
        engine = "mlx"
    elif engine is None:
        from pibench.backends.choice import choose_engine

        engine, why = choose_engine(model_folder, [adapter_folder] if adapter_folder else [], device)
        progress.notice(why)
    setup = setup_of(arm, Binding(model, adapter), None, numerics_of(engine, device, tuning))
    return LocatedArm(arm.name, arm.model, setup, model_folder, adapter_folder)


def generate(
    asked: list[tuple[PromptLine, Request]],
    arm: LocatedArm,
    device: str,
    tuning: Tuning,
    out: Path,
) -> None:
    """Write `out` in input order. Until then, answers are journalled in a folder beside it, for a resume."""
    requests = [request for _, request in asked]
    unfinished = out.with_name(f"{out.name}.unfinished")
    with journal.exclusive(unfinished):
        kept = journal.Journal(unfinished / "records.jsonl", Record)
        records = {one.request: one for one in kept.read() if one.logits_sha256 or not tuning.trace}
        todo = {request.digest: request for request in requests if request.digest not in records}
        if reused := sum(request.digest in records for request in requests):
            progress.notice(f"Resuming: {reused} of {len(requests)} answers are there.")
        if todo:
            backend = open_backend([arm], device, tuning)
            for request in todo.values():
                backend.submit(request)
            with progress.bar(len(todo), arm.source) as bar:
                for record in backend.records():
                    kept.append(record)
                    records[record.request] = record
                    bar.update()
        answers = (_answer(line, records[one.digest]) for line, one in asked)
        storage.write(out, storage.lines_bytes(answers))
        shutil.rmtree(unfinished)


def _answer(line: PromptLine, record: Record) -> dict[str, Any]:
    fields = storage.plain(record)
    return {"id": line.id} | {
        name: value
        for name, value in fields.items()
        if name not in ("session", "unlisted_tokens") and value is not None
    }
