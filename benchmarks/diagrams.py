"""`python -m benchmarks.diagrams`: beside a plain loop, and against a slow server with rate limits."""

import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import click

from benchmarks import inputs
from benchmarks.timing import timed
from pibench import tables
from pibench.banks import read_banks
from pibench.stages.diagrams.order import DEFAULT_MODEL, DEFAULT_REVISION
from pibench.stages.diagrams.steps import SHIPPED, STUDY_FOLDER
from pibench.stages.score import score
from pibench.study import Study
from tests.support.server import Fail

LATENCY, LIMITED_SHARE, RETRY_AFTER = 0.2, 0.1, 1


def run(folder: Path, *flags: str, **settings: str) -> float:
    return timed("-m", "pibench", "diagrams", "--output_dir", folder, *flags, folder=None, **settings).seconds


@click.group()
def main() -> None:
    """Each prints its figures, and fails if an answer is lost or wrong."""


@main.command()
@click.option("--folders", default="state00", show_default=True)
def local(folders: str) -> None:
    """SmolVLM. The loop gets the same prompts, and writes as many tokens. Its loading is not timed."""
    import torch
    import transformers
    from PIL import Image

    with tempfile.TemporaryDirectory() as name:
        ours = run(Path(name), "--data-dir", str(SHIPPED), "--folders", folders)
        study = Study(Path(name, STUDY_FOLDER))
        processor: Any = transformers.AutoProcessor.from_pretrained(DEFAULT_MODEL, revision=DEFAULT_REVISION)
        model: Any = transformers.AutoModelForImageTextToText.from_pretrained(
            DEFAULT_MODEL, revision=DEFAULT_REVISION, dtype=torch.bfloat16
        )
        attempts, equal, started = [one.attempt for one in score(study).attempts], [], time.perf_counter()
        for attempt in attempts:
            [request], [record] = attempt.requests, attempt.records
            [message], count = request.messages, len(record.token_ids)
            content = [{"type": "image"}, {"type": "text", "text": message.content}]
            text = processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
            inputs = processor(
                text=text, images=[Image.open(study.images / message.images[0])], return_tensors="pt"
            )
            length = {"max_new_tokens": count} | ({"min_new_tokens": count} if request.sampling else {})
            tokens = model.generate(**inputs, do_sample=False, **length)[0, record.prompt_tokens :].tolist()
            equal += [] if request.sampling else [tokens == list(record.token_ids)]
        plain = time.perf_counter() - started
    print(
        f"{len(attempts)} trials: pibench {ours:.0f} s, plain loop {plain:.0f} s, "
        f"{plain / ours:.1f} times as fast"
    )
    print(f"{sum(equal)} of {len(equal)} greedy answers are equal")
    sys.exit(not all(equal))


@main.command()
@click.option("--concurrency", default=8, show_default=True)
@click.option("--requests", default=1000, show_default=True)
def served(concurrency: int, requests: int) -> None:
    """200 ms for every reply. A tenth of the replies are rate limits that ask for a second's wait."""
    draw, calls = random.Random(0), list[tuple[float, bool]]()

    def script(seen: Any) -> Any:
        calls.append((time.perf_counter(), limited := draw.random() < LIMITED_SHARE))
        time.sleep(LATENCY)
        return Fail(429, headers={"Retry-After": RETRY_AFTER}) if limited else inputs.choose_right(seen)

    with tempfile.TemporaryDirectory() as name, inputs.serving(script) as (_, settings):
        inputs.write_diagrams(Path(name, "data"), requests)
        flags = ["--model_path", "gpt-x", "--data-dir", f"{name}/data", "--concurrency", str(concurrency)]
        whole = run(Path(name), *flags, **settings)
        rows = tables.read_table(Path(name, "gpt-x.csv"), ["model"]).rows
        right = sum(row[f"trial{trial}"] == "1" for row in rows for trial in range(5))
        planned = sum(map(len, read_banks(Study(Path(name, STUDY_FOLDER))).values()))
    asking, fastest = calls[-1][0] + LATENCY - calls[0][0], len(calls) * LATENCY / concurrency
    print(
        f"{right} of {planned} right, "
        f"after {sum(limited for _, limited in calls)} rate limits in {len(calls)} calls"
    )
    print(
        f"At concurrency {concurrency} the calls need {fastest:.1f} s. "
        f"They took {asking:.1f} s ({fastest / asking:.0%}),"
    )
    print(f"and the whole command {whole:.1f} s ({fastest / whole:.0%}).")
    sys.exit(right != planned)


if __name__ == "__main__":
    main()
