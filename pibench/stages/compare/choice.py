"""From all that the files hold to one measure of two arms. Nothing is mixed or picked unasked."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from attrs import frozen

from pibench.errors import BadInput
from pibench.stages.compare.result import Result

MEAN = "mean"
_ADVICE = {
    "task": "Choose with --task. To pool several, repeat it, or give a pattern such as 'mmlu_*' or '*'.",
    "filter": "Choose one with --filter.",
    "metric": "Choose one with --metric.",
    "epoch": f"Choose one with --epoch, or average each item's with --epoch {MEAN}.",
}


@frozen
class Chosen:
    """`measure` has the task, filter, metric and epoch of `results`, as far as the files state them."""

    results: list[Result]
    measure: dict[str, list[str]]


def choose(results: Sequence[Result], arms: Sequence[str], asked: dict[str, Sequence[str]]) -> Chosen:
    present = dict.fromkeys(result.arm for result in results)
    if absent := [repr(arm) for arm in arms if arm not in present]:
        advice = "Name two of these, or give a log's path as its arm:" if present else "They hold no results."
        raise BadInput(f"The files have no arm named {' or '.join(absent)}. {advice}", present)
    kept, measure = [result for result in results if result.arm in arms], {}
    for facet in _ADVICE:
        options = _options(kept, facet)
        if wanted := _wanted(facet, options, asked[facet]):
            measure[facet], allowed = wanted, {None, *wanted}
            remaining = [result for result in kept if getattr(result, facet) in allowed]
            for whole in ("arm",) if facet == "task" else ("arm", "task"):
                _refuse_loss(whole, facet, kept, remaining)
            kept = remaining
    return Chosen(kept, measure)


def _refuse_loss(whole: str, facet: str, before: Sequence[Result], after: Sequence[Result]) -> None:
    """Choosing a metric, say, must not take an arm or a pooled task out of the comparison."""
    if lost := sorted(set(_options(before, whole)) - set(_options(after, whole))):
        theirs = _options((result for result in before if getattr(result, whole) == lost[0]), facet)
        raise BadInput(f"The {whole} {lost[0]!r} has no results for the {facet} asked for. It has:", theirs)


def _options(results: Iterable[Result], facet: str) -> list[str]:
    names = {getattr(result, facet) for result in results} - {None}
    return sorted(names, key=lambda name: (len(name) * name.isdecimal(), name))


def _wanted(facet: str, options: list[str], asked: Sequence[str]) -> list[str]:
    if not asked and len(options) > 1:
        raise BadInput(f"These arms have {len(options)} {facet}s. {_ADVICE[facet]}", options)
    if not asked or (facet == "epoch" and MEAN in asked and options):
        return options
    wanted = set()
    for name in asked:
        pattern = [one for one in options if facet == "task" and fnmatchcase(one, name)]
        if not (matches := [name] if name in options else pattern):
            found = "They have:" if options else f"The files state no {facet}, so leave out --{facet}."
            raise BadInput(f"These arms have no {facet} {name!r}. {found}", options)
        wanted.update(matches)
    return [one for one in options if one in wanted]
