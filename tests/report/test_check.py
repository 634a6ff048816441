import json
import re
import subprocess
import sys

import pytest

import scoring
from pibench import stats
from pibench.cli import main
from pibench.errors import BadInput, Mismatch
from pibench.stages.check import check, require_sealed
from pibench.stages.report import derive, manifest, report
from tests.support.reports import replace_in, rewrite_manifest
from tests.support.studies import edit_json

# File -> a text in it, and what a forger would put there.
EDITS = {
    "index.html": ("Verdicts", "Proofs"),
    "report.md": ("Verdicts", "Proofs"),
    "methods.txt": ("greedy", "sampled"),
    "results.json": ('"p": null', '"p": 0.001'),
    "verdicts.jsonl": ('"correct": 0.0', '"correct": 1.0'),
    "figures/forest_program_primary.svg": ("json-correct", "json-perfect"),
    "tables/program_primary.csv": ("json-correct", "json-perfect"),
    "tables/tests.tex": ("Not evaluated", "Established"),
    "study/configs/analysis_plan.json": ("0.95", "0.8"),
    "study/configs/protocol.json": ("SmolLM2 before", "SmolLM3 before"),
    "study/configs/model_bindings.json": ('"model.safetensors"', '"other.safetensors"'),
    "study/lock/study.json": ("0.95", "0.8"),
    "study/data/banks/citation.jsonl": ("10.5555", "10.5556"),
    "study/data/adapters/135m-final/adapter_model.safetensors": ("final", "other"),
    "study/audits/events.jsonl": ('"locked"', '"bound"'),
    "study/runs/records.jsonl": ("I am not sure.", "I am very sure."),
    "study/runs/steps.jsonl": ('"validate"', '"deliver"'),
    "study/runs/run.json": ('"seconds": 0.5', '"seconds": 0.1'),
    "study/runs/scoring.json": ('"seconds": ', '"seconds": 1'),
}


def changes(path, published=None):
    checked = check(path, published)
    assert checked.status == "changed"
    return "\n".join(checked.changes)


def test_a_report_and_its_archive_are_intact(made):
    checked = check(made.path, made.seal)
    assert (checked.status, checked.seal_published, checked.rescored) == ("intact", True, 48)
    assert check(made.archive, f" SHA256:{made.seal.upper()}") == checked


def test_the_edits_cover_every_kind_of_file(made):
    def kind(name):
        return name.rpartition("/")[0], name.rpartition(".")[2]

    listed = require_sealed(made.path).manifest.files
    assert {kind(name) for name in listed if "adapter_config" not in name} == set(map(kind, EDITS))


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_named_even_when_the_manifest_is_rewritten(tree, name):
    replace_in(tree / name, *EDITS[name])
    assert f"changed: {name} " in changes(tree)
    with pytest.raises(Mismatch, match=name):
        require_sealed(tree)
    rewrite_manifest(tree)
    found = changes(tree)
    assert name in found and "pibench infer" not in found
    # Recomputing finds it too, so rewriting inputs.json as well would not help.
    assert re.search(r"cannot be recomputed|differs: (?!inputs.json)", found)


def test_an_edited_list_of_inputs_is_named(tree):
    replace_in(tree / "inputs.json", "  ", "   ")
    rewrite_manifest(tree)
    assert "differs: inputs.json" in changes(tree)


@pytest.mark.parametrize("name", ["notes.txt", "study/data/.hidden", "study/audits/proof.json"])
def test_an_added_file_is_named_even_when_the_manifest_is_rewritten(tree, name):
    (tree / name).write_text("{}")
    assert f"extra: {name} " in changes(tree)
    rewrite_manifest(tree)
    assert name in changes(tree)


@pytest.mark.parametrize("name", ["tables/tests.csv", "study/runs/steps.jsonl", "study/runs/run.json"])
def test_a_removed_file_is_named_even_when_the_manifest_is_rewritten(tree, name):
    (tree / name).unlink()
    assert f"missing: {name} " in changes(tree)
    rewrite_manifest(tree)
    assert name in changes(tree)


def test_an_edited_score_is_traced_to_its_item(tree):
    lines = (tree / "verdicts.jsonl").read_text(encoding="utf-8").splitlines()
    edited = json.loads(next(line for line in lines if '"correct": 0.0' in line))
    replace_in(tree / "verdicts.jsonl", *EDITS["verdicts.jsonl"])
    rewrite_manifest(tree)
    assert edited["item"] in changes(tree)


@pytest.mark.parametrize(
    "edit", [('"results_digest": "', '"results_digest": "0'), ("invariant", "reference")]
)
def test_an_edited_manifest_is_named(tree, edit):
    replace_in(tree / "manifest.json", *edit)
    assert "differs: manifest.json" in changes(tree)


def test_only_the_published_seal_exposes_a_rebuilt_report(study, made):
    replace_in(study.records.path, '"logprobs": [-0.25', '"logprobs": [-0.5')
    forged = report(study).archive
    assert check(forged).status == "intact"
    assert f"the published seal is {made.seal}" in changes(forged, made.seal)


def test_the_results_digest_is_not_taken_for_the_seal(made):
    with pytest.raises(BadInput, match="Give the seal"):
        check(made.path, made.results_digest)
    with pytest.raises(BadInput, match="64 hexadecimal"):
        check(made.path, made.seal[:12])


def test_a_newer_format_is_refused(tree):
    edit_json(tree / "manifest.json", lambda value: value.update(format=2, redacted=[]))
    with pytest.raises(BadInput, match="Upgrade pibench"):
        check(tree)


@pytest.mark.parametrize(
    ("module", "constant", "excused", "not_excused"),
    [
        (manifest, "RENDERER", "index.html", "results.json"),
        (stats, "VERSION", "results.json", "verdicts.jsonl"),
        (scoring, "VERSION", "verdicts.jsonl", "study/configs/analysis_plan.json"),
    ],
)
def test_another_version_excuses_only_what_it_made(tree, monkeypatch, module, constant, excused, not_excused):
    monkeypatch.setattr(module, constant, getattr(module, constant) + 1)
    replace_in(tree / excused, *EDITS[excused])
    rewrite_manifest(tree)
    checked = check(tree)
    assert (checked.status, checked.unconfirmed[0]) == ("other_version", f"differs: {excused}")
    replace_in(tree / not_excused, *EDITS[not_excused])
    rewrite_manifest(tree)
    assert not_excused in changes(tree)


def test_another_matplotlib_costs_only_the_figure(study, monkeypatch, capsys):
    version = manifest.metadata.version
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(derive, "draw", lambda *_: b"<svg/>")
        elsewhere.setattr(
            manifest.metadata, "version", lambda name: "3.0" if name == "matplotlib" else version(name)
        )
        path = report(study).path
    checked = check(path)
    assert [line for line in checked.unconfirmed if line[0] != " "] == [
        "differs: figures/forest_program_primary.svg"
    ]
    with pytest.raises(SystemExit, match="1"):
        main(["check", str(path)])
    assert capsys.readouterr().out.startswith("Not fully checked: made by another version")
    replace_in(path / "index.html", *EDITS["index.html"])
    rewrite_manifest(path)
    assert "differs: index.html" in changes(path)


def test_the_command_fails_on_a_change_and_prints_no_control_character(tree, capsys):
    (tree / "\x1b[2JIntact").write_text("")
    with pytest.raises(SystemExit, match="1"):
        main(["check", str(tree)])
    output = capsys.readouterr().out
    assert output.startswith("Changed") and "[2JIntact" in output and "\x1b" not in output


def test_checking_needs_no_model_library_or_socket_and_writes_nothing(tree):
    program = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['torch', 'transformers', 'numba', 'huggingface_hub']))\n"
        "sys.addaudithook(lambda name, _: name in ('socket.connect', 'socket.getaddrinfo') and sys.exit(9))\n"
        "from pibench.cli import main\n"
        "main()"
    )
    (tree.parent / "matplotlibrc").write_text("font.size: 30\nlines.linewidth: 9\n")
    done = subprocess.run(
        [sys.executable, "-c", program, "check", tree], cwd=tree.parent, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout[:6]) == (0, "Intact"), done.stdout + done.stderr
    assert "Only a seal published elsewhere" in done.stdout
    require_sealed(tree)
