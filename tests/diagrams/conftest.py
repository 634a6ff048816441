import csv
import json
import re
import shutil
from pathlib import Path

import pytest

from pibench.stages.diagrams.steps import SHIPPED
from tests.support.browser import browser, page  # noqa: F401
from tests.support.server import Say, server  # noqa: F401


def right_answers():
    """The text of the right option, by question, for every question that ships."""
    files = (json.loads(path.read_text(encoding="utf-8")) for path in SHIPPED.glob("*/qa.json"))
    versions = [entry[lang] for entries in files for entry in entries for lang in ("ja", "en", "ko")]
    return {one["question"]: one["choice"]["ABCD".index(one["answer"])] for one in versions}


class Desk:
    """A user's folder with the sample in data/, and a model that is right only when it sees a picture."""

    def __init__(self, pibench, server):  # noqa: F811
        self.pibench, self.server, self._right = pibench, server, right_answers()
        server.script = self.answer

    def answer(self, seen):
        right = next((answer for question, answer in self._right.items() if question in seen.text), "")
        found = re.search(rf"^([A-D])\. {re.escape(right)}$", seen.text, re.MULTILINE)
        return Say(json.dumps({"answer": found[1] if found and seen.images else "A"}))

    def run(self, *flags, model="gpt-x", status=0):
        found, printed = self.pibench("diagrams", "--model_path", model, *flags)
        assert found == status, printed
        return printed

    def report(self, *flags, **options):
        printed = self.run(*flags, "--json", **options)
        return Path(json.JSONDecoder().raw_decode(printed[printed.index("{\n") :])[0]["report"])

    def rows(self, path="gpt-x.csv"):
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def edit(self, folder, change):
        path = Path("data", folder, "qa.json")
        entries = json.loads(path.read_text(encoding="utf-8"))
        change(entries)
        path.write_text(json.dumps(entries), encoding="utf-8")


@pytest.fixture
def desk(tmp_path, monkeypatch, pibench, server):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SHIPPED, "data")
    return Desk(pibench, server)
