"""`python -m benchmarks.rag`: judging beside ragas, and the speed and memory of parsing."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

import click
import pypdfium2

from pibench import storage
from tests.support import judge
from tests.support.server import Say, Server

METRICS = ["faithfulness", "answer_relevancy", "context_precision", "context_recall"]


def timed(*arguments: object, **settings: str) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a whole process."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)], env=os.environ | settings, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


@click.group()
def main() -> None:
    """Each times whole processes."""


@main.command()
@click.option("--rows", default=200, show_default=True)
@click.option("--latency", default=0.2, show_default=True, help="Of every request, in seconds.")
@click.option("--concurrency", default=8, show_default=True)
def judging(rows: int, latency: float, concurrency: int) -> None:
    """Rows of three contexts, four metrics and one loopback judge. Needs ragas: run `nox -s tests` once."""
    calls = Counter[str]()

    def script(seen: Any) -> Any:
        time.sleep(latency)
        calls[name] += 1
        return Say(
            json.dumps(
                judge.reply_to_ragas(seen.text) if name == "ragas" else judge.reply_to(json.loads(seen.text))
            )
        )

    with tempfile.TemporaryDirectory() as folder, Server() as server:
        server.script, server.embedding_seconds = script, latency
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, data, scenario = (
            f"http://127.0.0.1:{server.server_port}/v1",
            Path(folder, "rows.jsonl"),
            Path(folder, "s.yaml"),
        )
        facts = [[f"Alloy {row} has the property {n}." for n in range(4)] for row in range(rows)]
        lines = (
            {
                "question": f"What of {own[0]}?",
                "ground_truth": " ".join(own[:2]),
                "answer": " ".join(own[1:]),
                "contexts": own[:3],
            }
            for own in facts
        )
        storage.write(data, storage.lines_bytes(lines))
        models = {"judge_model": "m", "embedding_model": "n", "metrics": METRICS}
        storage.write_json(
            scenario,
            {"scenario_name": "s", "mode": "offline", "dataset": data.name, "output_dir": "out", **models},
        )
        commands = {
            "pibench": ["pibench", "rag", scenario, "--concurrency", concurrency],
            "ragas": ["benchmarks.rag.with_ragas", url, data, concurrency, *METRICS],
        }
        for name, command in commands.items():
            server.embedded = 0
            seconds, _ = timed(*command, OPENAI_BASE_URL=url, OPENAI_API_KEY="dummy")
            print(
                f"{name}: {seconds:.1f} s; a row took {calls[name] / rows:g} judge calls and "
                f"{server.embedded / rows:g} for embeddings"
            )
        server.shutdown()


@main.command()
@click.argument("pdfs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def parsing(pdfs: tuple[Path, ...]) -> None:
    """One PDF of about 100 and one of about 1,000 pages, made by repeating these."""
    for wanted in (100, 1000):
        with tempfile.TemporaryDirectory() as folder:
            joined = pypdfium2.PdfDocument.new()
            while len(joined) < wanted:
                for path in pdfs:
                    joined.import_pages(pypdfium2.PdfDocument(path))
            joined.save(path := Path(folder, "joined.pdf"))
            seconds, gigabytes = timed("pibench", "bank", "parse", path, "--out", folder)
        print(
            f"{len(joined):,} pages: {seconds:.1f} s, {len(joined) / seconds:.0f} pages a second, "
            f"{gigabytes:.2f} GB"
        )


main()
