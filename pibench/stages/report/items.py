"""The data behind the page's side-by-side view.

A small overview serves the filters. The texts follow in blocks that are parsed only when they are shown.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from pibench.backends.images import read_image
from pibench.stages.analysis.problems import REVIEW_SCORE
from pibench.stages.report.findings import Findings
from pibench.stages.score import Scored
from pibench.tasks.item import Span

BLOCK_ITEMS = 100


class _Numbered(dict[Any, int]):
    """Gives each distinct value a number, so that it is stored once."""

    def __call__(self, value: Hashable) -> int:
        return self.setdefault(value, len(self))


def _tasks(findings: Findings) -> dict[str, dict[str, list[Scored]]]:
    tasks: dict[str, dict[str, list[Scored]]] = {name: {} for name in findings.study.protocol.tasks}
    for (arm, task), group in findings.groups.items():
        tasks[task][arm] = group
    return {name: arms for name, arms in tasks.items() if arms}


def overview(findings: Findings) -> dict[str, Any]:
    """For each task and arm, each item's place in the list of distinct `results`."""
    results, review = _Numbered(), findings.results.review
    unblinded = review.state == "unblinded"
    usable = {(one.arm, one.task, one.item): one.usable for one in review.items if unblinded}

    def number(one: Scored) -> int:
        attempt, scores = one.attempt, tuple(one.verdict.scores.items())
        if (known := usable.get((attempt.arm, attempt.task, attempt.item.id))) is not None:
            scores += ((REVIEW_SCORE, float(known)),)
        return results((attempt.item.kind, one.verdict.outcome, scores))

    tasks = [
        {"name": name, "arms": list(arms), "results": [list(map(number, group)) for group in arms.values()]}
        for name, arms in _tasks(findings).items()
    ]
    plan = findings.lock.plan
    return {
        "blockItems": BLOCK_ITEMS,
        "tasks": tasks,
        "results": [
            {"kind": kind, "outcome": outcome, "scores": dict(scores)} for kind, outcome, scores in results
        ],
        "comparisons": [
            {"name": one.name, "baseline": one.baseline, "candidate": one.candidate}
            for one in plan.comparisons
        ],
        "endpoints": [
            {"name": one.name, "task": one.task, "score": one.score, "kinds": one.kinds}
            for one in plan.endpoints
            if one.source == "program" or unblinded
        ],
    }


def blocks(findings: Findings) -> Iterator[tuple[str, object]]:
    """An image comes once, before the first block that shows it."""
    shown: set[str] = set()
    for place, arms in enumerate(_tasks(findings).values()):
        rows = list(zip(*arms.values(), strict=True))
        for number, start in enumerate(range(0, len(rows), BLOCK_ITEMS)):
            texts = _Numbered()
            block = [_item(row, texts) for row in rows[start : start + BLOCK_ITEMS]]
            for name in sorted({name for item in block for name in item["images"]} - shown):
                shown.add(name)
                yield name, read_image(findings.study.images, name).data_url
            yield f"{place}-{number}", {"items": block, "texts": list(texts)}


def _item(row: Sequence[Scored], texts: _Numbered) -> dict[str, Any]:
    exhibits = [one.attempt.item.exhibit(one.attempt.trail) for one in row]
    first = exhibits[0]
    return {
        "id": row[0].attempt.item.id,
        "cluster": row[0].cluster,
        "question": texts(first.question),
        "images": first.images,
        "reference": texts(first.reference),
        "sources": [[source.id, source.doi, texts(source.text)] for source in first.sources],
        "spans": _spans(first.reference_spans),
        "answers": [
            [
                texts(one.verdict.reason),
                texts(exhibit.answer),
                _spans(exhibit.cited_spans),
                list(map(texts, one.attempt.outputs)),
                [[step.node, step.detail] for step in one.attempt.trail.steps],
            ]
            for one, exhibit in zip(row, exhibits, strict=True)
        ],
    }


def _spans(spans: Sequence[Span]) -> list[tuple[str, int, int]]:
    return [(span.source_id, span.start, span.end) for span in spans]
