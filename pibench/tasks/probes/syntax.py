"""Probes for every kind that answers in JSON."""

import json
from collections.abc import Iterator
from random import Random
from typing import Any

from pibench.tasks.item import Probe
from pibench.tasks.single_turn import SingleTurnItem, json_text


def probe(name: str, value: object, **expected: float) -> Probe:
    return Probe(name, (json_text(value),), expected)


def syntax_probes(item: SingleTurnItem, value: Any, random: Random) -> Iterator[Probe]:
    text = json_text(value)
    yield item.right("code fence", f"```{random.choice(['json', ''])}\n{text}\n```")
    yield item.right("indented and escaped", json.dumps(value, indent=random.randint(1, 4)))
    yield item.right("keys reordered", json_text(_shuffled(value, random)))
    yield item.void("prose before", f"Here it is:\n{text}")
    yield item.void("prose after", f"{text}\nI hope this helps.")
    yield item.void("two answers", f"{text}\n{text}")
    yield item.void("two code fences", f"```\n```json\n{text}\n```\n```")
    if isinstance(value, dict | list) and value:
        yield item.void("truncated", text[: random.randrange(1, len(text))])
        yield item.void("trailing comma", f"{text[:-1]},{text[-1]}")
    if isinstance(value, dict) and value:
        yield item.void("duplicate key", f"{{{json_text(random.choice(list(value)))}: 0, {text[1:]}")
        yield item.void("not a number", f'{{"ratio": NaN, {text[1:]}')


def _shuffled(value: Any, random: Random) -> Any:
    if isinstance(value, dict):
        return {name: _shuffled(value[name], random) for name in random.sample(list(value), len(value))}
    return [_shuffled(part, random) for part in value] if isinstance(value, list) else value
