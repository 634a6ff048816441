"""Probes of a JSON value against a reference that may accept several."""

from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import Any

from pibench.tasks.item import Probe
from pibench.tasks.probes.syntax import probe, syntax_probes
from pibench.tasks.single_turn import SingleTurnItem, json_text
from scoring.references import example, is_choice, is_optional, variations

MAX_VARIATIONS = 8


def value_probes(item: SingleTurnItem, reference: Any, random: Random) -> Iterator[Probe]:
    value = example(reference)
    yield from syntax_probes(item, value, random)
    for other in islice(variations(reference), MAX_VARIATIONS):
        yield item.right("another accepted value", json_text(other))
    for name, wrong in wrong_values(value, reference, random):
        yield probe(name, wrong, valid=1, correct=0)
    if isinstance(reference, dict) and not is_choice(reference):
        required = [name for name, part in reference.items() if not is_optional(part)]
        yield probe("extra field", value | {unseen(reference): 0}, coverage=bool(required), correct=0)
        if required:
            yield probe("no fields", {}, valid=1, coverage=0, correct=0)
        if required and not any(isinstance(part, dict | list) for part in reference.values()):
            share = (len(required) - 1) / len(required)
            lacking = without(value, random.choice(required))
            yield probe("missing field", lacking, valid=1, coverage=share, correct=0)


def wrong_values(value: Any, reference: Any, random: Random) -> Iterator[tuple[str, Any]]:
    """Copies of `value` with one leaf changed to something that occurs nowhere in the reference."""
    leaves = list(_leaves(value))
    random.shuffle(leaves)
    one_of_each_type = {type(leaf): (path, leaf) for path, leaf in leaves}
    written = {(type(leaf) is bool, leaf) for _, leaf in _leaves(reference)}
    for path, leaf in one_of_each_type.values():
        for name, wrong in _near_misses(leaf, random):
            if (type(wrong) is bool, wrong) not in written:
                yield name, _replaced(value, path, wrong)


def _near_misses(leaf: Any, random: Random) -> Iterator[tuple[str, Any]]:
    if isinstance(leaf, str):
        yield "longer text", leaf + random.choice("sx.")
        yield "other case", leaf.swapcase()
        return
    yield "value as text", json_text(leaf)
    if isinstance(leaf, bool):
        yield "opposite truth", not leaf
        yield "truth as number", int(leaf)
    elif leaf is not None:
        yield "number off by one", leaf + 1
        yield "opposite sign", -leaf
        yield "number as truth", bool(leaf)
        if abs(leaf) < 1e15:
            yield "digit in front", float(f"{random.randint(1, 9)}{abs(leaf):f}")


def _leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(part, (*path, key))
    else:
        yield path, value


def _replaced(value: Any, path: tuple[Any, ...], leaf: Any) -> Any:
    if not path:
        return leaf
    copy = value.copy()
    copy[path[0]] = _replaced(value[path[0]], path[1:], leaf)
    return copy


def without(value: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: part for key, part in value.items() if key != name}


def unseen(context: object) -> str:
    """A word that occurs nowhere in `context`."""
    text, word = repr(context), "zq"
    while word in text:
        word += word
    return word
