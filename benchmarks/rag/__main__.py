"""`python -m benchmarks.rag`: judging beside ragas."""

import json
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import click

from benchmarks import inputs
from benchmarks.timing import timed
from tests.support import judge
from tests.support.server import Say


@click.command()
@click.option("--rows", default=200, show_default=True)
@click.option("--latency", default=0.2, show_default=True, help="Of every request, in seconds.")
@click.option("--concurrency", default=8, show_default=True)
def main(rows: int, latency: float, concurrency: int) -> None:
    """Rows of three contexts, four metrics and one loopback judge. Needs ragas: run `nox -s tests` once."""
    calls = Counter[str]()

    def script(seen: Any) -> Any:
        time.sleep(latency)
        calls[name] += 1
        return (
            Say(json.dumps(judge.reply_to_ragas(seen.text)))
            if name == "ragas"
            else inputs.judge_by_words(seen)
        )

    with tempfile.TemporaryDirectory() as folder, inputs.serving(script, latency) as (server, settings):
        scenario, data = inputs.write_scenario(Path(folder), rows), Path(folder, "rows.jsonl")
        commands = {
            "pibench": ["pibench", "rag", scenario, "--concurrency", concurrency],
            "ragas": [
                "benchmarks.rag.with_ragas",
                settings["OPENAI_BASE_URL"],
                data,
                concurrency,
                *inputs.METRICS,
            ],
        }
        for name, command in commands.items():
            server.embedded = 0
            cost = timed("-m", *command, folder=None, **settings)
            print(
                f"{name}: {cost.seconds:.1f} s; a row took {calls[name] / rows:g} judge calls and "
                f"{server.embedded / rows:g} for embeddings"
            )


main()
