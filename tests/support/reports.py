"""A study that is quick to report, and a forger's tools."""

import csv
import json
import shutil

from pibench import digests, storage
from pibench.engine.jobs import Tuning
from pibench.stages.bind import bind
from pibench.stages.infer import infer
from pibench.stages.lock import lock
from pibench.study import Study
from tests.support.studies import ScriptedModel, edit_json, fine_tunes_do_better, scripted_study

ARMS = ("135m-base", "135m-final")
ENDPOINTS = ("json-correct", "citation-located", "delivery-complete", "delivery-usable")


def small_study(folder, script=fine_tunes_do_better, change=lambda protocol: None, seconds=0.01):
    """One base and its fine-tune on all four tasks, inferred. `change` edits the protocol first."""
    study = scripted_study(folder)

    def two_arms(protocol):
        for arm in protocol["arms"]:
            if arm["name"] not in ARMS and "adapter" in arm:
                shutil.rmtree(folder / arm["adapter"])
        protocol["arms"] = [arm for arm in protocol["arms"] if arm["name"] in ARMS]
        change(protocol)

    def one_comparison(plan):
        plan["comparisons"], plan["draws"] = plan["comparisons"][:1], 1000
        plan["endpoints"] = [one for one in plan["endpoints"] if one["name"] in ENDPOINTS]

    edit_json(study.protocol_path, two_arms)
    edit_json(study.plan_path, one_comparison)
    for path in (study.lock_path, study.events.path, study.bindings_path):
        path.unlink()
    study = Study(folder)
    bind(study)
    lock(study)
    infer(study, Tuning(), ScriptedModel(study, script, seconds))
    return study


def rewrite_manifest(tree, **versions):
    """Make the manifest agree with the files as they are now."""
    path = tree / "manifest.json"
    manifest = json.loads(path.read_bytes())
    manifest["files"] = digests.of_files(
        tree, (one for one in tree.rglob("*") if one.is_file() and one != path)
    )
    manifest["versions"] |= versions
    storage.write_json(path, manifest)


def replace_in(path, old, new):
    content = path.read_bytes()
    assert old.encode() in content
    path.write_bytes(content.replace(old.encode(), new.encode(), 1))


def table_of(tree, name):
    with (tree / "tables" / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
