"""`python -m benchmarks.diagrams`: beside a plain loop, and against a slow server with rate limits."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import click

from pibench import storage, tables
from pibench.banks import read_banks
from pibench.stages.diagrams.order import DEFAULT_MODEL, DEFAULT_REVISION
from pibench.stages.diagrams.steps import SHIPPED, STUDY_FOLDER
from pibench.stages.score import score
from pibench.study import Study

LATENCY, LIMITED_SHARE, RETRY_AFTER = 0.2, 0.1, 1
QUESTIONS_A_DIAGRAM = 25


def run(folder: Path, *flags: str, **settings: str) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "pibench", "diagrams", "--output_dir", str(folder), *flags]
    subprocess.run(command, env=os.environ | settings, check=True, capture_output=True)
    return time.perf_counter() - started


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
            equal += [] if request.sampling else [tuple(tokens) == record.token_ids]
        plain = time.perf_counter() - started
    print(
        f"{len(attempts)} trials: pibench {ours:.0f} s, plain loop {plain:.0f} s, "
        f"{plain / ours:.1f} times as fast"
    )
    print(f"{sum(equal)} of {len(equal)} greedy answers are equal")
    sys.exit(not all(equal))


class _Slow(BaseHTTPRequestHandler):
    """Always chooses the option that says "right"."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    draw = random.Random(0)
    calls: list[tuple[float, bool]] = []  # noqa: RUF012

    def log_message(self, *_: Any) -> None:
        pass

    def _send(self, status: int, content: object) -> None:
        payload = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.send_header("Retry-After", str(RETRY_AFTER))
        self.end_headers()
        self.wfile.write(payload)

    def do_GET(self) -> None:
        self._send(200, {"data": []})

    def do_POST(self) -> None:
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"][-1][
            "text"
        ]
        self.calls.append((time.perf_counter(), limited := self.draw.random() < LIMITED_SHARE))
        time.sleep(LATENCY)
        message = {"content": text[text.index(". right") - 1]}
        reply = {"choices": [{"message": message, "finish_reason": "stop"}]}
        self._send(*((429, {"error": {"message": "slow down"}}) if limited else (200, reply)))


@main.command()
@click.option("--concurrency", default=8, show_default=True)
@click.option("--requests", default=1000, show_default=True)
def served(concurrency: int, requests: int) -> None:
    """200 ms for every reply. A tenth of the replies are rate limits that ask for a second's wait."""
    ThreadingHTTPServer.request_queue_size = 1024
    with tempfile.TemporaryDirectory() as name, ThreadingHTTPServer(("127.0.0.1", 0), _Slow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for diagram in range(requests // 5 // QUESTIONS_A_DIAGRAM):
            versions = (
                {"question": f"{diagram}/{n}?", "choice": ["a", "right", "c"], "answer": "B"}
                for n in range(QUESTIONS_A_DIAGRAM)
            )
            storage.write_json(
                path := Path(name, f"data/class{diagram}/qa.json"),
                [{"id": n, "ja": one} for n, one in enumerate(versions)],
            )
            shutil.copy(SHIPPED / "class01/plantuml_ja.png", path.parent)
        flags = ["--model_path", "gpt-x", "--data-dir", f"{name}/data", "--concurrency", str(concurrency)]
        whole = run(
            Path(name),
            *flags,
            OPENAI_BASE_URL=f"http://127.0.0.1:{server.server_port}/v1",
            OPENAI_API_KEY="dummy",
        )
        rows = tables.read_table(Path(name, "gpt-x.csv"), ["model"]).rows
        right = sum(row[f"trial{trial}"] == "1" for row in rows for trial in range(5))
        planned = sum(map(len, read_banks(Study(Path(name, STUDY_FOLDER))).values()))
        server.shutdown()
    calls = _Slow.calls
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
