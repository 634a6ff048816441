"""Made-up inputs of any size, and a loopback server that answers them."""

import json
import shutil
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pypdfium2

from pibench import disk, storage
from pibench.stages.diagrams.steps import SHIPPED
from pibench.tasks.diagram import TRIALS
from tests.support import judge
from tests.support.server import Say, Server

METRICS = ["faithfulness", "answer_relevancy", "context_precision", "context_recall"]
_QUESTIONS_A_DIAGRAM = 20


@contextmanager
def serving(
    script: Callable[[Any], Any], embedding_seconds: float = 0
) -> Iterator[tuple[Any, dict[str, str]]]:
    """The server, and the environment that points OpenAI's client at it."""
    with Server() as server:
        server.script, server.seen, server.embedding_seconds = script, deque(maxlen=0), embedding_seconds
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        yield server, {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "dummy"}
        server.shutdown()


def write_diagrams(folder: Path, trials: int) -> None:
    """The right option of every question says so."""
    for diagram in range(trials // len(TRIALS) // _QUESTIONS_A_DIAGRAM):
        questions = [
            {"id": n, "ja": {"question": f"{diagram}/{n}?", "choice": ["a", "right", "c"], "answer": "B"}}
            for n in range(_QUESTIONS_A_DIAGRAM)
        ]
        storage.write_json(path := folder / f"class{diagram}/qa.json", questions)
        shutil.copy(SHIPPED / "class01/plantuml_ja.png", path.parent)


def choose_right(seen: Any) -> Any:
    return Say(seen.text[seen.text.index(". right") - 1])


def write_scenario(folder: Path, rows: int) -> Path:
    """Offline rows of three contexts, in rows.jsonl, to be judged on METRICS."""
    facts = ([f"Alloy {row} has the property {n}." for n in range(4)] for row in range(rows))
    lines = (
        {
            "question": f"What of {own[0]}?",
            "ground_truth": " ".join(own[:2]),
            "answer": " ".join(own[1:]),
            "contexts": own[:3],
        }
        for own in facts
    )
    disk.write(folder / "rows.jsonl", storage.lines_bytes(lines))
    scenario = {"scenario_name": "s", "mode": "offline", "dataset": "rows.jsonl", "output_dir": "judged"}
    models = {"judge_model": "m", "embedding_model": "n", "metrics": METRICS}
    storage.write_json(folder / "scenario.yaml", scenario | models)
    return folder / "scenario.yaml"


def judge_by_words(seen: Any) -> Any:
    return Say(json.dumps(judge.reply_to(json.loads(seen.text))))


def write_pdf(path: Path, sources: Sequence[Path], pages: int) -> None:
    """The sources' pages, over and over."""
    joined = pypdfium2.PdfDocument.new()
    while len(joined) < pages:
        for source in map(pypdfium2.PdfDocument, sources):
            if wanted := min(len(source), pages - len(joined)):
                joined.import_pages(source, list(range(wanted)))
    joined.save(path)
