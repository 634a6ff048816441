"""Given the same verdicts and vectors, the metrics are those of the real ragas package."""

import asyncio
import json
import random
from importlib.util import find_spec

import pytest

from pibench.stages.rag.metrics import METRICS
from tests.support import judge
from tests.support.server import Say

pytestmark = pytest.mark.skipif(not find_spec("ragas"), reason="needs ragas, which `nox -s tests` adds")


def rows(count):
    draw, facts = (
        random.Random(0),
        [f"Alloy {name} melts at {100 * at} degrees." for at, name in enumerate("ABCDEFG")],
    )

    def some(most):
        return " ".join(draw.sample(facts, draw.randint(1, most)))

    return [
        {
            "question": f"When does alloy {'ABC'[n % 3]} melt?",
            "ground_truth": some(4),
            "answer": some(5) if n % 7 else "I do not know.",
            "contexts": [some(2) for _ in range(draw.randint(1, 4))],
        }
        for n in range(count)
    ]


def test_all_six_metrics_agree(desk, monkeypatch):
    monkeypatch.setenv("RAGAS_DO_NOT_TRACK", "true")
    from benchmarks.rag.with_ragas import scorer

    cases = rows(20)
    ours = desk.rows(desk.judge(cases, metrics=list(METRICS)) / "scores.csv")
    desk.server.script = lambda seen: Say(json.dumps(judge.reply_to_ragas(seen.text)))

    async def theirs():
        score = scorer(f"http://127.0.0.1:{desk.server.server_port}/v1")
        return {name: [await score(name, case) for case in cases] for name in METRICS}

    for name, values in asyncio.run(theirs()).items():
        assert [float(row[name]) for row in ours] == pytest.approx(values, abs=1e-7), name
        assert len(set(values)) > 3
