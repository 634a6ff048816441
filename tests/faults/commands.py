"""Each command that writes, the folder that it starts from, and the part of its result that must not vary."""

import json
import re
import shutil
from pathlib import Path

import yaml

from pibench import digests
from pibench.stages.report import report
from pibench.stages.review.closing import lock
from pibench.stages.review.export import export
from pibench.stages.review.rubric import NAMES
from pibench.tables import write_table
from tests.rag.conftest import model
from tests.support import reviews
from tests.support.reports import small_study
from tests.support.runs import Desk, sums
from tests.support.server import Say
from tests.support.studies import ROOT, edit_json

# A name: the folder, the command line, and the files that hold the result.
COMMANDS = {
    "bind": ("unbound", "bind", "configs/model_bindings.json"),
    "lock": ("unbound", "lock", "lock/study.json"),
    "score": ("inferred", "score", "runs/verdicts.jsonl"),
    "report": ("inferred", "report", "reports/*/results.json"),
    "review-import": (
        "exported",
        "review import scores.csv --reviewer a --kind model",
        "reviews/round-1/imports/*",
    ),
    "review-lock": ("imported", "review lock", "reviews/round-1/seal.json"),
    "review-unblind": ("locked", "review unblind", "reviews/round-1/key.json"),
    "export": ("desk", "export made --out sent --organization lab", "sent/**/*"),
    "init": ("desk", "init new --model weights --adapter tuned", "new/**/*"),
    "run": (
        "desk",
        "run questions.csv --model weights --adapter tuned --out study --engine invariant",
        "study/reports/*/results.json",
    ),
    "diagrams": ("desk", "diagrams --model_path gpt-x --folders state00 --trials 0", "gpt-x.csv"),
    "bank-parse": ("desk", "bank parse pdfs --out parsed", "parsed/*.*"),
    "bank-build": ("desk", "bank build build.yaml", "bank.csv"),
    "rag": ("desk", "rag scenario.yaml", "runs/2*/evidence/samples.jsonl"),
}
ROW = {
    "question": "青铜是什么",
    "ground_truth": "青铜含锡。青铜很硬",
    "answer": "青铜含锡。青铜会飞。青铜很轻",
    "contexts": ["金很软。", "青铜含锡。"],
}
SCENARIO = {
    "scenario_name": "s",
    "mode": "offline",
    "dataset": "rows.jsonl",
    "judge_model": "m",
    "embedding_model": "n",
    "metrics": ["faithfulness", "answer_relevancy"],
    "output_dir": "runs",
}
BUILD = {
    "job_name": "j",
    "input": {"path": "pdfs"},
    "generation": {"model": "m"},
    "output": {"dataset_path": "bank.csv", "artifact_dir": "builds"},
}


def served_model(seen):
    return Say(json.dumps({"answer": "ABCD"[len(seen.text) % 4]})) if seen.images else model(seen)


def write_folders(root):
    study = small_study(root / "work", reviews.script)

    def keep(name):
        return shutil.copytree(study.root, root / name)

    keep("inferred")
    unbound = keep("unbound")
    for name in ("configs/model_bindings.json", "lock/study.json", "audits/events.jsonl"):
        (unbound / name).unlink()
    edit_json(keep("amended") / "configs/analysis_plan.json", lambda plan: plan.update(draws=2000))
    _write_desk(root / "desk", study)
    export(study, None, ())
    rows = ([entry, *reviews.fair(row["delivery"])] for entry, row in reviews.packet_rows(study).items())
    write_table(keep("exported") / "scores.csv", ["id", *NAMES], rows)
    reviews.submit(study)
    keep("imported")
    lock(study)
    keep("locked")
    return root


def _write_desk(folder, study):
    (folder / "pdfs").mkdir(parents=True)
    shutil.copy(ROOT / "examples/rag/sample.pdf", folder / "pdfs")
    Desk(folder, None)
    (folder / "questions.csv").write_text(sums(4))
    (folder / "rows.jsonl").write_text(json.dumps(ROW) + "\n")
    (folder / "scenario.yaml").write_text(yaml.safe_dump(SCENARIO))
    (folder / "build.yaml").write_text(yaml.safe_dump(BUILD))
    report(study, folder / "made")


def result_in(folder, name):
    """Scratch files do not count, nor does a second report that is equal to the first."""
    paths = (path for path in folder.glob(COMMANDS[name][2]) if path.is_file())
    kept = [path for path in paths if not is_scratch(path.relative_to(folder))]
    assert kept, "there is no result"
    return {(path.name, _content(path)) for path in kept}


def is_scratch(path: Path):
    return any(re.fullmatch(r"\.pibench-[\w-]+", part) for part in path.parts)


def _content(path):
    if path.name == "results.json":
        return json.loads(path.read_bytes())["results_digest"]
    return digests.of_file(path)
