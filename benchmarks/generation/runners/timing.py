"""The loop that every runner shares. Runners run in their own environments, so this needs only Python.

A runner takes an order (a model, its adapters and workloads) and writes the seconds and tokens of each.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# From conversations, a workload and an adapter, to each answer's text and number of tokens.
Answer = Callable[[list[Any], dict[str, Any], str | None], list[tuple[str, int]]]


def order() -> dict[str, Any]:
    return dict(json.loads(Path(sys.argv[1]).read_text()))


def time_workloads(answer: Answer) -> None:
    results = []
    for workload in order()["workloads"]:
        for adapter in order()["adapters"]:
            conversations, tokens, started = workload["conversations"], 0, time.perf_counter()
            for follow_up in [*workload["follow_ups"], None]:
                answers = answer(conversations, workload, adapter)
                tokens += sum(count for _, count in answers)
                conversations = [
                    [*before, {"role": "assistant", "content": text}, {"role": "user", "content": follow_up}]
                    for before, (text, _) in zip(conversations, answers, strict=True)
                ]
            results.append(
                {"workload": workload["name"], "seconds": time.perf_counter() - started, "tokens": tokens}
            )
    Path(sys.argv[2]).write_text(json.dumps(results))
