import csv
import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support import judge
from tests.support.browser import browser, page  # noqa: F401
from tests.support.server import Say, server  # noqa: F401
from tests.support.studies import ROOT

FOUR = ["faithfulness", "answer_relevancy", "context_precision", "context_recall"]


def model(seen):
    """Drafts from a passage's first sentence, answers with the evidence's, and judges by the words."""
    first = next(
        text for role, text in reversed(seen.turns) if role == "user" and "cannot be used" not in text
    )
    if first.startswith(("Passage 1:", "Evidence 1:")):
        quote = re.match(r"(?s).*?([.。](?!\d)|$)", first.split("\n", 1)[1])[0]
        draft = {
            "quote": quote,
            "question": f"What of {quote[:30]}?",
            "ground_truth": quote,
            "question_type": "fact",
            "difficulty": "easy",
        }
        return Say(json.dumps(draft) if first.startswith("Passage") else quote)
    return Say(json.dumps(judge.reply_to(json.loads(first))))


class Desk:
    """A user's folder, which is the current one."""

    def __init__(self, pibench, server):  # noqa: F811
        self.pibench, self.server, self.model = pibench, server, model
        server.script = model

    def run(self, *arguments, status=0):
        found, printed = self.pibench(*arguments)
        assert found == status, printed
        return printed

    def scenario(self, rows=None, **changes):
        if rows is not None:
            Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        settings = {
            "scenario_name": "s",
            "mode": "offline",
            "dataset": "rows.jsonl",
            "judge_model": "m",
            "embedding_model": "n",
        }
        Path("s.yaml").write_text(
            yaml.safe_dump(settings | {"metrics": FOUR, "output_dir": "runs"} | changes)
        )
        return "s.yaml"

    def judge(self, rows=None, **changes):
        """The run's folder."""
        self.run("rag", self.scenario(rows, **changes))
        return max(Path("runs").glob("2*/"))

    def build(self, status=0, **changes):
        job = {"job_name": "j", "input": {"path": "pdfs"}, "generation": {"model": "m"}}
        Path("b.yaml").write_text(
            yaml.safe_dump(job | {"output": {"dataset_path": "bank.csv", "artifact_dir": "builds"}} | changes)
        )
        return self.run("--dataset-build-config", "b.yaml", status=status)

    def rows(self, path="bank.csv"):
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def save(self, rows, path="bank.csv"):
        """As a European Excel does."""
        with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list({name: None for row in rows for name in row}), delimiter=";")
            writer.writeheader()
            writer.writerows(rows)


@pytest.fixture
def desk(tmp_path, monkeypatch, pibench, server):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))  # .env files add to it.
    Path("pdfs").mkdir()
    shutil.copy(ROOT / "examples/rag/sample.pdf", "pdfs")
    return Desk(pibench, server)
