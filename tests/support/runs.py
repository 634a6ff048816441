"""What a user of `pibench run` arrives with: a table, a model and adapters, here all stand-ins."""

import json

from pibench import digests
from tests.support.studies import ScriptedModel, write_json

ROWS = 24


def sums(count=ROWS):
    return "question,answer,topic\n" + "".join(f"What is {n} + 1?,{n + 1},t{n // 2}\n" for n in range(count))


def only_the_base_errs(arm, item, ideal):
    return "I do not know." if arm == "base" and int(item.id) > 2 else ideal


def snapshot(folder):
    return digests.of_files(folder, (path for path in folder.rglob("*") if path.is_file()))


class Desk:
    def __init__(self, folder, pibench):
        self.folder, self.pibench, self.script = folder, pibench, only_the_base_errs
        self.out, self._models = folder / "study", []
        (folder / "questions.csv").write_text(sums())
        self.save_model("weights")
        self.save_adapter("tuned")

    def save_model(self, name, content="weights"):
        write_json(self.folder / name / "config.json", {})
        (self.folder / name / "model.safetensors").write_text(content)

    def save_adapter(self, name, content=None):
        write_json(self.folder / name / "adapter_config.json", {})
        (self.folder / name / "adapter_model.safetensors").write_text(content or name)

    def model_for(self, study):
        self._models.append(ScriptedModel(study, self.script))
        return self._models[-1]

    def asked(self):
        """The arm and item of each answer generated since the last call."""
        models, self._models = self._models, []
        return [request for model in models for request in model.asked]

    def arguments(self, *options, adapters=("tuned",), questions="questions.csv"):
        named = [part for adapter in adapters for part in ("--adapter", adapter)]
        return [
            "run",
            questions,
            "--model",
            "weights",
            *named,
            "--out",
            "study",
            "--engine",
            "invariant",
            *options,
        ]

    def run(self, *options, status=0, **named):
        found, printed = self.pibench(*self.arguments(*options, **named))
        assert found == status, printed
        return printed

    def report(self):
        return self.out / json.loads((self.out / ".pibench-run.json").read_text())["result"]["report"]

    def results(self):
        return json.loads((self.report() / "results.json").read_text())
