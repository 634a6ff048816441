"""Each job makes its input in a folder, and yields the cost of every command that takes it."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import Any

from attrs import frozen
from playwright.sync_api import expect, sync_playwright

from benchmarks import inputs
from benchmarks.scale.study import ARMS, write_study
from benchmarks.timing import Cost, timed
from pibench import digests, disk, storage, tables
from pibench.stages.review.rubric import NAMES
from pibench.study import Study
from tests.support.reviews import packet_rows
from tests.support.server import Say

Costs = Iterator[tuple[str, Cost]]
PDFS = [Path(__file__).parents[2] / "examples/rag/sample.pdf"]
_PATIENCE = 600_000  # milliseconds
_MEGABYTE = 10**6
_SHARD_MEGABYTES = 2000


@frozen
class Job:
    unit: str
    sizes: tuple[int, int, int]
    run: Callable[[Path, int], Costs]


def _command(folder: Path, line: str, label: str = "", **settings: str) -> tuple[str, Cost]:
    cost = timed("-m", "pibench", *line.split(), folder=folder, **settings)
    return label or f"`{line.split()[0]}`", cost


def _call(folder: Path, call: str) -> tuple[str, Cost]:
    return f"`pibench.{call.partition('(')[0]}()`", timed(
        "-c", f"import pibench; pibench.{call}", folder=folder
    )


def study(folder: Path, items: int) -> Costs:
    write_study(folder, items)
    yield _command(folder, "lock")
    yield _command(folder, "verify")
    yield _command(folder, "infer", "`infer`, resuming at the end")
    yield _command(folder, "score")
    yield _command(folder, "report --out report")
    yield _command(folder, "check report.zip")
    yield _call(folder, "check('report')")
    yield _command(folder, "diff")
    yield _command(folder, "export report --out exported --organization o")
    yield from _page(folder / "report/index.html", items)


def _page(path: Path, items: int) -> Costs:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        started = time.perf_counter()
        page.goto(path.resolve().as_uri(), wait_until="commit")
        expect(page.locator("#count")).to_have_text(f"1–10 of {items:,}", timeout=_PATIENCE)
        yield "The report's page, until it shows items", Cost(time.perf_counter() - started, 0)
        page.wait_for_load_state(timeout=_PATIENCE)
        started = time.perf_counter()
        page.fill("#search", "q1-text", timeout=_PATIENCE)
        expect(page.locator("#count")).to_have_text("1–1 of 1", timeout=_PATIENCE)
        yield "A search of all its text", Cost(time.perf_counter() - started, 0)


def review(folder: Path, items: int) -> Costs:
    write_study(folder, items)
    _command(folder, "lock")
    yield _command(folder, "review export", "`review export`")
    rows = ([entry, *[2] * len(NAMES)] for entry in packet_rows(Study(folder)))
    tables.write_table(folder / "scores.csv", ["id", *NAMES], rows)
    yield _command(folder, "review import scores.csv --reviewer script --kind model", "`review import`")
    yield _command(folder, "review lock", "`review lock`")
    yield _command(folder, "review unblind", "`review unblind`")


def results(folder: Path, items: int) -> Costs:
    random = Random(2)
    rows = ((item, arm, int(random.random() < 0.6), item // 7) for arm in ARMS for item in range(items))
    tables.write_table(folder / "results.csv", ["item", "arm", "value", "cluster"], rows)
    yield _command(folder, "compare results.csv --baseline arm-0 --candidate arm-1")
    yield _call(folder, "compare('results.csv', baseline='arm-0', candidate='arm-1')")


def weights(folder: Path, megabytes: int) -> Costs:
    """The files are in the page cache, so the limit is SHA-256's: one core to a file."""
    write_study(folder, 10)
    block = os.urandom(_MEGABYTE)
    shards = [[block] * min(_SHARD_MEGABYTES, megabytes - at) for at in range(0, megabytes, _SHARD_MEGABYTES)]
    for number, shard in enumerate(shards):
        with disk.replacing(folder / ARMS[0] / f"model-{number}.safetensors") as file:
            file.writelines(shard)
    yield _command(folder, "bind")
    _command(folder, "lock")
    yield _command(folder, "verify")
    started = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        list(pool.map(digests.of_pieces, shards))
    yield "SHA-256 alone, of the same bytes in memory", Cost(time.perf_counter() - started, 0)


def questions(folder: Path, count: int) -> Costs:
    """A two-layer model and four new tokens, so that the time is not the model's."""
    from tests.support.models import save_adapter, save_model

    save_adapter(folder / "tuned", save_model(folder / "base"))
    asked = [f"What is {number} + {number % 97}?" for number in range(count)]
    tables.write_table(folder / "q.csv", ["question", "answer"], ([one, "7"] for one in asked))
    prompts = ({"id": one, "messages": [{"role": "user", "content": one}]} for one in asked)
    disk.write(folder / "prompts.jsonl", storage.lines_bytes(prompts))
    run = "run q.csv --model base --adapter tuned --max-new-tokens 4 --out study"
    yield _command(folder, "generate prompts.jsonl --model base --max-new-tokens 4 --out answers.jsonl")
    yield _command(folder, f"{run} --dry-run", "`run --dry-run`")
    yield _command(folder, run)
    yield _command(folder, run, "`run` again")
    yield _call(folder, "run('q.csv', model='base', adapters='tuned', max_new_tokens=4, out='other')")
    [report] = folder.glob("study/reports/*/")
    yield _command(folder, f"replicate {report.relative_to(folder)}")
    yield _command(folder, f"replicate {report.relative_to(folder)} --audit", "`replicate --audit`")


def diagrams(folder: Path, trials: int) -> Costs:
    inputs.write_diagrams(folder / "data", trials)
    with inputs.serving(inputs.choose_right) as (_, settings):
        yield _command(folder, "diagrams --model_path gpt-x", **settings)
        yield _command(folder, "diagrams --model_path gpt-x", "`diagrams` again", **settings)


def _draft(seen: Any) -> Any:
    quote = seen.text.split("\n")[1][:80]
    reply = {"quote": quote, "question": f"{hash(seen.text)}?", "ground_truth": quote}
    return Say(json.dumps(reply | {"question_type": "fact", "difficulty": "easy"}))


def pdf(folder: Path, pages: int) -> Costs:
    inputs.write_pdf(folder / "joined.pdf", PDFS, pages)
    job = {"job_name": "j", "input": {"path": "joined.pdf"}}
    job |= {"generation": {"model": "m", "max_questions_per_document": pages}}
    storage.write_json(folder / "job.yaml", job | {"output": {"dataset_path": "b.csv", "artifact_dir": "b"}})
    yield _command(folder, "bank parse joined.pdf --out parsed", "`bank parse`")
    with inputs.serving(_draft) as (_, settings):
        yield _command(folder, "bank build job.yaml", "`bank build`, a question a page", **settings)


def rag(folder: Path, rows: int) -> Costs:
    scenario = inputs.write_scenario(folder, rows)
    with inputs.serving(inputs.judge_by_words) as (_, settings):
        yield _command(folder, f"rag {scenario.name} --concurrency 8", **settings)
        yield _command(folder, f"rag {scenario.name}", "`rag` again", **settings)
    yield _command(folder, f"check {max(folder.glob('judged/2*')).relative_to(folder)}")


JOBS = {
    "study": Job("items in 6 arms", (100, 10_000, 100_000), study),
    "review": Job("items in 6 arms, reviewed", (100, 10_000, 100_000), review),
    "results": Job("results for each of 6 arms", (100, 10_000, 100_000), results),
    "weights": Job("MB of weights", (4, 400, 4000), weights),
    "questions": Job("questions", (10, 1000, 10_000), questions),
    "diagrams": Job("trials", (100, 1000, 10_000), diagrams),
    "pdf": Job("pages", (10, 100, 1000), pdf),
    "rag": Job("rows", (10, 200, 2000), rag),
}
