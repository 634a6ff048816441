"""How attempts ended, and how many-turn items got there."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, get_args

from pibench.stages.report.document import Block, Prose, Section, Table, styled
from pibench.stages.report.findings import Findings
from pibench.tasks.attempt import Attempt
from pibench.tasks.item import Outcome
from pibench.wording import Style

_WHO: dict[str, Style] = {"Arm": "text", "Task": "text"}


def outcomes(findings: Findings) -> Section:
    kinds = get_args(Outcome)
    rows = []
    for who, group in findings.groups.items():
        counts = Counter(one.verdict.outcome for one in group)
        rows.append([*who, len(group), *(counts[kind] for kind in kinds)])
    headings = ["Items", *(kind.replace("_", " ").capitalize() for kind in kinds)]
    note = (
        "Every planned item ends in one outcome. Answered means well-formed, not correct; the rest score 0."
    )
    table = Table("outcomes", "Outcome counts", _WHO | styled("count", *headings), rows)
    return Section("outcomes", "Outcomes", [Prose(note, "note"), table])


def steps(findings: Findings) -> Section:
    groups = {
        who: attempts
        for who, group in findings.groups.items()
        if (attempts := [one.attempt for one in group if one.attempt.trail.steps])
    }
    note = (
        "These are diagnostics, and enter no score. Partial content is what an item had accepted before it "
        "stopped without a delivery; each item's steps, in the side-by-side view, hold it."
    )
    stops = [_stop_row(one) for group in groups.values() for one in group if _stop(one) is not None]
    columns = _WHO | styled("text", "Item") | styled("count", "Steps", "Clock cut at step")
    columns |= styled("text", "Budget", "Partial content", "Reason")
    blocks: list[Block] = [Prose(note, "note"), _totals(groups), _visits(groups)]
    if stops:
        blocks.append(Table("process_stops", "Items without a delivery", columns, stops, folded=True))
    return Section("process", "Workflow process", blocks if groups else [])


def _stop(attempt: Attempt) -> dict[str, Any] | None:
    last = attempt.trail.steps[-1]
    return last.detail if last.node == "stop" else None


def _totals(groups: dict[tuple[str, str], list[Attempt]]) -> Table:
    rows = []
    for who, attempts in groups.items():
        stops = [stop for one in attempts if (stop := _stop(one)) is not None]
        cuts = Counter(stop["budget"] for stop in stops if stop["budget"])
        work = [sum(len(one.trail.steps) for one in attempts), sum(len(one.records) for one in attempts)]
        partial = sum(_stop(one) is not None and bool(_partial(one)) for one in attempts)
        rows.append([*who, len(attempts), *work, len(attempts) - len(stops), partial, _tally(cuts)])
    headings = ("Items", "Steps", "Model calls", "Reached delivery", "Partial only")
    columns = _WHO | styled("count", *headings) | styled("text", "Cut by budget")
    return Table("process", "Steps and budgets", columns, rows)


def _visits(groups: dict[tuple[str, str], list[Attempt]]) -> Table:
    visits = {
        who: Counter(step.node for one in group for step in one.trail.steps) for who, group in groups.items()
    }
    nodes = list(dict.fromkeys(node for counts in visits.values() for node in counts))
    rows = [[*who, *(counts[node] for node in nodes)] for who, counts in visits.items()]
    return Table("process_nodes", "Steps by node", _WHO | styled("count", *nodes), rows, folded=True)


def _stop_row(attempt: Attempt) -> Sequence[Any]:
    trail, stop = attempt.trail, attempt.trail.steps[-1].detail
    cause = [trail.clock_cut, stop["budget"], ", ".join(_partial(attempt)) or None, stop["reason"]]
    return [attempt.arm, attempt.task, attempt.item.id, len(trail.steps), *cause]


def _partial(attempt: Attempt) -> list[str]:
    """The stages whose content was accepted."""
    return [step.detail["accepted"] for step in attempt.trail.steps if "accepted" in step.detail]


def _tally(counts: Counter[str]) -> str | None:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or None
