"""The backend that `pibench infer` and `pibench generate` use, with its defaults. Adapters stay unmerged."""

import atexit
import gc
from contextlib import ExitStack
from typing import Any

from benchmarks.generation.runners.timing import order, time_workloads
from pibench.backends import open_backend
from pibench.collector import collecting_rarely
from pibench.engine.jobs import Tuning
from pibench.records import Message, Request, Sampling
from pibench.stages.named_model import locate_arm
from pibench.study.protocol import Arm

as_the_command_line_does = ExitStack()
as_the_command_line_does.enter_context(collecting_rarely())
atexit.register(gc.freeze)
arms = {
    adapter: locate_arm(
        Arm(name=str(adapter), model=order()["model"], adapter=adapter), "invariant", "cpu", Tuning()
    )
    for adapter in order()["adapters"]
}
backend = open_backend(list(arms.values()), "cpu", Tuning())


def answer(conversations: list[Any], workload: dict[str, Any], adapter: str | None) -> list[tuple[str, int]]:
    sampling = Sampling(workload["temperature"], 0) if workload["temperature"] else None
    requests = [
        Request(
            arms[adapter].setup,
            tuple(Message(**one) for one in messages),
            workload["max_new_tokens"],
            sampling,
        )
        for messages in conversations
    ]
    for request in {request.digest: request for request in requests}.values():
        backend.submit(request)
    records = {record.request: record for record in backend.records()}
    return [(records[request.digest].text, len(records[request.digest].token_ids)) for request in requests]


time_workloads(answer)
