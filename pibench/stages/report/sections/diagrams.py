"""Diagram questions, cut in the ways that say why a model fails. None of it is confirmatory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any, get_args

import attrs

import scoring
from pibench import stats, storage
from pibench.stages.analysis import Contrast
from pibench.stages.report.document import Block, Forest, Prose, Section, Table, styled
from pibench.stages.report.findings import Findings
from pibench.stages.score import Scored
from pibench.stats import rounding
from pibench.tasks.diagram import MISSING_FILE, DiagramItem, Missing, Tool
from pibench.wording import Style

# The most nodes of each size.
_SIZES = {"1 to 5 nodes": 5, "6 to 10 nodes": 10, "11 to 20 nodes": 20}
_WITHOUT_PICTURE = ("none", "text")
_MOST_ROWS_PLOTTED = 60


@attrs.frozen
class _Trial:
    item: DiagramItem
    correct: float
    outcome: str
    chosen: str | None


def _trial(scored: Scored, item: DiagramItem) -> _Trial:
    verdict = scored.verdict
    read = verdict.outcome == "answered"
    chosen = scoring.extract_choice(scored.attempt.trail.replies[0].text, item.choices) if read else None
    return _Trial(item, verdict.scores["correct"], verdict.outcome, chosen)


def _rounded(*values: float | None) -> list[float | None]:
    return [None if value is None else rounding.figure(value) for value in values]


def section(findings: Findings) -> Section:
    arms: defaultdict[str, list[_Trial]] = defaultdict(list)
    for scored in findings.scores.attempts:
        if isinstance(item := scored.attempt.item, DiagramItem):
            arms[scored.attempt.arm].append(_trial(scored, item))
    if not arms:
        return Section("diagrams", "Diagrams", [])
    note = (
        "Every trial counts once, and an answer from which no option can be read is wrong. Differences are "
        "paired by question, language and trial, and clustered by diagram. "
        "They are not adjusted for their number."
    )
    blocks: list[Block] = [
        Prose(note, "note"),
        *_missing(findings),
        *_differences(findings, "tools", "Pictures against no diagram or its text", _between_tools(arms)),
        *_differences(findings, "models", "Between models", _between_models(arms)),
        *(_accuracy(arms, name, groups) for name, groups in _CUTS.items()),
        _positions(arms),
        _unparsed(arms),
    ]
    return Section("diagrams", "Diagrams", blocks)


def _missing(findings: Findings) -> Iterator[Block]:
    if (path := findings.study.audits / MISSING_FILE).exists() and (
        some := storage.read_lines(path, Missing)
    ):
        yield Prose(
            f"Variants that were asked for and are not in the data: {len(some):,}. Nothing replaced them.",
            "warning",
        )
        rows = [[one.arm, one.diagram, one.what] for one in some]
        yield Table(
            "diagrams_missing",
            "Missing variants",
            styled("text", "Arm", "Diagram", "Missing"),
            rows,
            folded=True,
        )


def _size(item: DiagramItem) -> str:
    if item.nodes is None:
        return "not given"
    return next((name for name, most in _SIZES.items() if item.nodes <= most), "21 or more nodes")


def _language(item: DiagramItem) -> str:
    return (
        item.lang
        if item.lang == item.image_lang or item.tool == "none"
        else f"{item.lang}, diagram in {item.image_lang}"
    )


_CUTS: dict[str, Callable[[DiagramItem], Iterable[str]]] = {
    "kind": lambda item: [item.category],
    "language": lambda item: [_language(item)],
    "size": lambda item: [_size(item)],
    "tag": lambda item: item.tags,
    "tool": lambda item: [item.tool],
}


def _accuracy(
    arms: dict[str, list[_Trial]], name: str, groups: Callable[[DiagramItem], Iterable[str]]
) -> Table:
    """Always by tool too, since a mean over pictures and blind guesses says little."""
    rows = []
    for arm, trials in arms.items():
        cells: defaultdict[tuple[str, ...], list[_Trial]] = defaultdict(list)
        for trial in trials:
            for group in groups(trial.item):
                cells[(group,) if name == "tool" else (trial.item.tool, group)].append(trial)
        for labels, some in sorted(cells.items(), key=lambda cell: _natural(cell[0])):
            counts = [len(some), len({one.item.diagram for one in some})]
            chance = fmean(1 / len(one.item.choices) for one in some)
            rows.append([arm, *labels, *counts, *_rounded(fmean(one.correct for one in some), chance)])
    columns = styled("text", "Arm", "Tool", name.capitalize()) | styled("count", "Trials", "Diagrams")
    columns |= styled("number", "Accuracy", "By chance")
    return Table(f"diagrams_by_{name}", f"Accuracy by {name}", columns, rows, folded=name == "tag")


def _natural(labels: Sequence[str]) -> list[tuple[int, str]]:
    """So that 6 comes before 11."""
    return [(len(first) if (first := label.partition(" ")[0]).isdigit() else 0, label) for label in labels]


_Pairs = Iterator[tuple[str, str, str, list[tuple[_Trial, _Trial]]]]


def _between_tools(arms: dict[str, list[_Trial]]) -> _Pairs:
    def key(item: DiagramItem, other: str) -> tuple[object, ...]:
        # With no diagram, its language means nothing.
        return item.diagram, item.question_id, item.lang, item.trial, other != "none" and item.image_lang

    for arm, trials in arms.items():
        for other in _WITHOUT_PICTURE:
            known = {key(one.item, other): one for one in trials if one.item.tool == other}
            for tool in (tool for tool in get_args(Tool) if tool not in _WITHOUT_PICTURE):
                own = (one for one in trials if one.item.tool == tool and key(one.item, other) in known)
                yield arm, other, tool, [(known[key(one.item, other)], one) for one in own]


def _between_models(arms: dict[str, list[_Trial]]) -> _Pairs:
    by_item = {arm: {one.item: one for one in trials} for arm, trials in arms.items()}
    for tool in get_args(Tool):
        for first, second in combinations(arms, 2):
            own = (one for one in arms[second] if one.item.tool == tool and one.item in by_item[first])
            yield tool, first, second, [(by_item[first][one.item], one) for one in own]


def _differences(findings: Findings, name: str, title: str, pairings: _Pairs) -> Iterator[Block]:
    plan, contrasts, rows = findings.lock.plan, [], list[list[Any]]()
    method = stats.Method(seed=plan.seed, draws=plan.draws, confidence=plan.confidence)
    for within, baseline, candidate, pairs in (pairing for pairing in pairings if pairing[3]):
        before, after = ([pair[side].correct for pair in pairs] for side in (0, 1))
        one = rounding.difference(
            stats.compare(before, after, [pair[0].item.diagram for pair in pairs], method)
        )
        names = {
            "comparison": f"{candidate} against {baseline}",
            "baseline": baseline,
            "candidate": candidate,
        }
        contrasts.append(
            Contrast(
                **names, role="added", endpoint=within, result=one, not_evaluated=None, exploratory=False
            )
        )
        figures = [one.baseline_mean, one.candidate_mean, one.difference, one.interval]
        verdict = one.verdict if one.interval else "too little data"
        rows.append([within, names["comparison"], one.n_items, one.n_clusters, *figures, verdict])
    columns: dict[str, Style] = styled("text", "Arm" if name == "tools" else "Tool", "Comparison")
    columns |= styled("count", "Pairs", "Diagrams") | styled("number", "Baseline", "Candidate")
    columns |= {"Difference": "signed", "Calibrated interval": "interval", "Verdict": "text"}
    if 0 < len(contrasts) <= _MOST_ROWS_PLOTTED:
        yield Forest(
            f"figures/forest_diagrams_{name}.svg", f"{title}: the difference in accuracy.", contrasts
        )
    if rows:
        yield Table(f"diagrams_between_{name}", title, columns, rows)


def _positions(arms: dict[str, list[_Trial]]) -> Table:
    """Among the answers that state an option.

    A model without bias chooses each place as often as it is right.
    """
    rows = []
    for arm, trials in arms.items():
        read = [one for one in trials if one.chosen]
        chosen, right = Counter(one.chosen or "" for one in read), Counter(one.item.reference for one in read)
        hits = Counter(one.item.reference for one in read if one.correct)
        for letter in sorted({letter for one in read for letter in one.item.letters}):
            shares = [chosen[letter] / len(read), right[letter] / len(read)]
            accuracy = hits[letter] / right[letter] if right[letter] else None
            rows.append([arm, letter, chosen[letter], *_rounded(*shares, shares[0] - shares[1], accuracy)])
    columns = styled("text", "Arm", "Position") | styled("count", "Times chosen")
    columns |= styled("number", "Share chosen", "Share of keys") | styled("signed", "Bias")
    columns |= styled("number", "Accuracy when the key is here")
    return Table("diagrams_positions", "Position bias, among answers that state an option", columns, rows)


def _unparsed(arms: dict[str, list[_Trial]]) -> Table:
    rows = []
    for arm, trials in arms.items():
        for language in sorted({one.item.lang for one in trials}):
            outcomes = Counter(one.outcome for one in trials if one.item.lang == language)
            total, read = outcomes.total(), outcomes.pop("answered", 0)
            causes = ", ".join(
                f"{name.replace('_', ' ')} {count}" for name, count in sorted(outcomes.items())
            )
            rows.append([arm, language, total, total - read, *_rounded(1 - read / total), causes or None])
    columns = styled("text", "Arm", "Language") | styled("count", "Trials", "Unparsed")
    return Table(
        "diagrams_unparsed", "Answers with no option", columns | {"Rate": "number", "Causes": "text"}, rows
    )
