"""A finished run of any size: every single-turn kind of item, answered in six arms, right and wrong."""

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any

import attrs

from pibench import digests, disk, storage
from pibench.backends import numerics_of
from pibench.banks import bank_bytes
from pibench.banks.synthetic import synthetic_items
from pibench.engine.jobs import Tuning
from pibench.records import Record, Timing
from pibench.stages.bind import bind
from pibench.stages.score import planned_attempts
from pibench.stages.setups import setups_of
from pibench.study import Study
from pibench.study.run import Run
from pibench.tasks import KINDS
from pibench.tasks.item import Item
from pibench.tasks.tool_calls import Turn

ARMS = [f"arm-{number}" for number in range(6)]
_RIGHT_SHARE = 0.6
_CHARACTERS_A_TOKEN = 3


def write_study(folder: Path, size: int) -> None:
    random = Random(1)
    rounds = (synthetic_items(f"q{number}", random, KINDS) for number in count())
    items = list(islice((_distinct(item) for some in rounds for item in some), size))
    for arm in ARMS:
        disk.write(folder / arm / "config.json", b"{}")
        disk.write(folder / arm / "model.safetensors", arm.encode())
    disk.write(folder / "data/bank.jsonl", bank_bytes(items))
    _write_configs(folder, {item.kind: item.score_names[-1] for item in items})
    bind(study := Study(folder))
    setups = setups_of(study, numerics_of("invariant", "cpu", Tuning()))
    storage.write_json(study.run_path, Run(setups=setups, sessions=()))
    disk.write(study.records.path, storage.lines_bytes(_records(study, items, random)))


def _distinct(item: Any) -> Any:
    """Items that asked the same would share one record."""
    if hasattr(item, "conversation"):
        return attrs.evolve(item, conversation=(Turn(role="user", content=f"Anneal {item.id}."),))
    return attrs.evolve(item, prompt=f"{item.id}: {item.prompt}") if hasattr(item, "prompt") else item


def _write_configs(folder: Path, scores: dict[str, str]) -> None:
    tasks = {"all": {"bank": "data/bank.jsonl", "max_new_tokens": 1024}}
    arms = [{"name": arm, "model": arm} for arm in ARMS]
    storage.write_json(folder / "protocol.json", {"title": "Scale", "arms": arms, "tasks": tasks})
    endpoints = [{"name": kind, "task": "all", "kinds": [kind], "score": scores[kind]} for kind in scores]
    pairs = [{"name": arm, "baseline": ARMS[0], "candidate": arm} for arm in ARMS[1:]]
    storage.write_json(
        folder / "analysis_plan.json", {"seed": 1, "endpoints": endpoints, "comparisons": pairs}
    )


def _records(study: Study, items: list[Item], random: Random) -> Iterator[Record]:
    task = study.protocol.tasks["all"]
    outputs = {item.id: [probe.outputs[0] for probe in item.probes(task, random)] for item in items}
    for attempt in planned_attempts(study, {"all": items}, study.run().setups):
        request, [right] = attempt.requests[0].digest, attempt.item.reference_outputs()
        text = right if random.random() < _RIGHT_SHARE else random.choice(outputs[attempt.item.id])
        tokens = range(1 + len(text) // _CHARACTERS_A_TOKEN)
        yield Record(
            request=request,
            text=text,
            finish_reason="stop",
            token_ids=tuple(random.getrandbits(16) for _ in tokens),
            logprobs=tuple(round(-random.random(), 8) for _ in tokens),
            prompt_tokens=200,
            prompt_sha256=digests.of_value(request),
            timing=Timing("shared", random.random(), random.random()),
        )
