"""Two arms' results, item by item, with every item that cannot be paired accounted for."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from attrs import frozen

from pibench.errors import BadInput
from pibench.stages.compare.choice import Chosen
from pibench.stages.compare.result import Result
from pibench.wording import counted, listed


@frozen
class Pair:
    baseline: float
    candidate: float
    cluster: str | None


@frozen
class Unpaired:
    """An item that is left out. An arm's value is None where it has none, or the questions differ."""

    item: str
    reason: str
    baseline: float | None
    candidate: float | None


@frozen
class Pairing:
    pairs: list[Pair]
    unpaired: list[Unpaired]
    notes: list[str]


def pair(chosen: Chosen, arms: Sequence[str], cluster: str | None) -> Pairing:
    """Items are taken in the order of their names, so that the order of rows and files changes nothing."""
    items = _by_item(chosen)
    epochs = {arm: {result.epoch for result in chosen.results if result.arm == arm} for arm in arms}
    paired: dict[str, tuple[float, float]] = {}
    unpaired = []
    for item, results in sorted(items.items()):
        values = [_value([one for one in results if one.arm == arm], epochs[arm]) for arm in arms]
        before, after = (value if isinstance(value, float) else None for value in values)
        if _differs(results, "question"):
            unpaired.append(Unpaired(item, "its question or reference differs between the files", None, None))
        elif before is None or after is None:
            why = (f"for {arm} {one}" for arm, one in zip(arms, values, strict=True) if isinstance(one, str))
            unpaired.append(Unpaired(item, "; ".join(why), before, after))
        else:
            paired[item] = before, after
    items = {item: items[item] for item in paired}
    clusters = _clusters(items, cluster)
    return Pairing([Pair(*paired[item], clusters[item]) for item in paired], unpaired, list(_notes(items)))


def _by_item(chosen: Chosen) -> dict[str, list[Result]]:
    pooled = len(chosen.measure.get("task", ())) > 1
    items: dict[str, list[Result]] = {}
    first: dict[tuple[str, str, str | None], Result] = {}
    repeats = []
    for result in chosen.results:
        item = f"{result.task}/{result.item}" if pooled else result.item
        items.setdefault(item, []).append(result)
        if (earlier := first.setdefault((result.arm, item, result.epoch), result)) is not result:
            repeats.append(f"{item!r} of {result.arm}: in {earlier.where} and in {result.where}")
    if repeats:
        raise BadInput(
            "An arm has more than one result for an item. Remove one; or number a table's repeats in a "
            "column named epoch; or, for two runs of one model, give their paths as the arms.",
            repeats,
        )
    return items


def _value(results: Sequence[Result], epochs: set[str | None]) -> float | str:
    if not results:
        return "it is absent"
    values = [result.value for result in results if isinstance(result.value, float)]
    if len(values) == len(epochs):
        return fmean(values)
    failures = (result.value for result in results if isinstance(result.value, str))
    return next(failures, f"it has only {len(results)} of {len(epochs)} epochs")


def _differs(results: Sequence[Result], field: str) -> bool:
    stated = {(result.tool, digest) for result in results if (digest := getattr(result, field))}
    return len(stated) > len({tool for tool, _ in stated})


def _clusters(items: dict[str, list[Result]], asked: str | None) -> dict[str, str | None]:
    """A stray capital or space must not split a cluster, which would make intervals too narrow."""
    named = {
        item: {" ".join(name.casefold().split()) for one in results if (name := _cluster(one, asked))}
        for item, results in items.items()
    }
    if not asked and not any(named.values()):
        return dict.fromkeys(items)
    if unclear := [
        f"{item!r}: {sorted(names) or 'none'}" for item, names in named.items() if len(names) != 1
    ]:
        raise BadInput(f"Each item needs one {asked or 'cluster'!r}, the same in both arms:", unclear)
    return {item: names.pop() for item, names in named.items()}


def _cluster(result: Result, asked: str | None) -> str | None:
    return result.task if asked == "task" else result.cluster


def _notes(items: dict[str, list[Result]]) -> Iterator[str]:
    if len(tools := sorted({result.tool for results in items.values() for result in results})) > 1:
        yield (
            f"The results come from {listed(tools)}, so items were paired by id alone. "
            "Check that the ids agree: lm-eval counts from 0, and Inspect from 1."
        )
    if count := sum(_differs(results, "prompt") for results in items.values()):
        yield (
            f"The arms got different prompts for {counted(count, 'item')}, as from another chat template or "
            "other examples. The difference includes that effect."
        )
