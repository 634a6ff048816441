"""Answer a file of prompts, outside any study."""

import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from attrs import field, frozen
from attrs.validators import min_len

from pibench import disk, folders, storage
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.records import Message, Record, Sampling
from pibench.stages.named_model import Model
from pibench.study.protocol import Arm
from pibench.tasks.item import Ask, Conversation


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


@frozen(kw_only=True)
class Order:
    """With no `engine`, that is `invariant` where it applies."""

    prompts: Path
    out: Path
    arm: Arm
    engine: str | None
    device: str
    max_new_tokens: int
    sampling: Sampling | None


def generate(order: Order, tuning: Tuning) -> None:
    """Write `out` in input order. Until then, answers are journalled in a folder beside it, for a resume."""
    out, unfinished = order.out, order.out.with_name(f"{order.out.name}.unfinished")
    if out.exists() and out.samefile(order.prompts):
        raise BadInput(f"--out names the prompts file, {order.prompts}. Name another file.")
    lines = read_prompts(order.prompts)
    model = Model(order.arm, unfinished, tuning, order.engine, order.device)

    def ask(line: PromptLine) -> Conversation:
        yield Ask(line.messages, order.max_new_tokens, order.sampling)

    with folders.exclusive(unfinished):
        records = (exchange.records[0] for exchange in model.talk(list(map(ask, lines))))
        disk.write(out, storage.lines_bytes(map(_answer, lines, records)))
        shutil.rmtree(unfinished)


def _answer(line: PromptLine, record: Record) -> dict[str, Any]:
    fields = storage.plain(record)
    return {"id": line.id} | {
        name: value
        for name, value in fields.items()
        if name not in ("session", "unlisted_tokens") and value is not None
    }
