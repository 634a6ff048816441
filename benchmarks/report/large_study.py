"""Time `report`, `check` and the page on a large study of made-up citation answers in six arms.

python -m benchmarks.report.large_study FOLDER [ITEMS]
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from random import Random

from playwright.sync_api import expect, sync_playwright

from pibench import storage
from pibench.banks import read_banks
from pibench.records import Numerics, Record, Timing
from pibench.stages.bind import bind
from pibench.stages.lock import lock
from pibench.stages.score import planned_attempts
from pibench.stages.setups import setups_of
from pibench.study import Study
from pibench.study.run import Run

ARMS = [f"arm-{number}" for number in range(6)]
PATIENCE = 600_000  # milliseconds


def item(number: int) -> dict[str, object]:
    quote = f"Sample {number} failed at {number % 900 + 100} MPa."
    source = {"id": "S1", "doi": f"10.5555/{number // 10}", "text": f"{quote} It had been aged in air."}
    reference = {"quote": quote, "start": 0, "end": len(quote)}
    return {
        "kind": "citation",
        "id": f"q{number}",
        "source": source,
        "question": "When?",
        "reference": reference,
    }


def make_study(folder: Path, items: int) -> None:
    storage.write(folder / "data/bank.jsonl", storage.lines_bytes(map(item, range(items))))
    for arm in ARMS:
        storage.write(folder / arm / "config.json", b"{}")
        storage.write(folder / arm / "model.safetensors", arm.encode())
    arms = [{"name": arm, "model": arm} for arm in ARMS]
    tasks = {"citation": {"bank": "data/bank.jsonl", "max_new_tokens": 64}}
    storage.write_json(folder / "protocol.json", {"title": "Large", "arms": arms, "tasks": tasks})
    endpoints = [{"name": "located", "task": "citation", "score": "located"}]
    pairs = [{"name": arm, "baseline": ARMS[0], "candidate": arm} for arm in ARMS[1:]]
    storage.write_json(
        folder / "analysis_plan.json", {"seed": 1, "endpoints": endpoints, "comparisons": pairs}
    )
    study, random = Study(folder), Random(1)
    bind(study)
    lock(study)
    setups = setups_of(study, Numerics("invariant", 1))
    storage.write_json(study.run_path, Run(setups=setups, sessions=()))
    records = (
        Record(
            request=attempt.requests[0].digest,
            text=attempt.item.reference_outputs()[0][
                : None if random.random() < 0.6 else random.randrange(60)
            ],
            finish_reason="stop",
            token_ids=tuple(range(20)),
            logprobs=(-0.25,) * 20,
            prompt_tokens=200,
            prompt_sha256=attempt.requests[0].digest,
            timing=Timing("shared", 0.01, 0.02),
        )
        for attempt in planned_attempts(study, read_banks(study), setups)
    )
    storage.write(study.records.path, storage.lines_bytes(records))


def time_command(*arguments: str | Path) -> None:
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "pibench", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"pibench {arguments[0]} failed")
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{arguments[0]}: {wall:.1f} s ({cpu:.1f} s of CPU), {usage.ru_maxrss / 2**20:.2f} GiB")


def time_page(path: Path, items: int) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        started = time.perf_counter()
        page.goto(path.resolve().as_uri(), wait_until="commit")
        expect(page.locator("#count")).to_have_text(f"1–10 of {items:,}", timeout=PATIENCE)
        shown = time.perf_counter()
        page.wait_for_load_state(timeout=PATIENCE)
        loaded = time.perf_counter()
        page.fill("#search", f"q{items - 1}", timeout=PATIENCE)
        expect(page.locator("#count")).to_have_text("1–1 of 1", timeout=PATIENCE)
        print(
            f"page: {path.stat().st_size / 1e6:.0f} MB, first items after {shown - started:.1f} s, "
            f"loaded after {loaded - started:.1f} s, a full search in {time.perf_counter() - loaded:.1f} s"
        )


if __name__ == "__main__":
    folder, items = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 100_000
    make_study(folder, items)
    time_command("report", "--study", folder, "--out", folder / "report")
    time_command("check", folder / "report.zip")
    time_page(folder / "report/index.html", items)
