"""Logs that lm-eval and Inspect really wrote, against the totals that those tools gave."""

import json
import shutil
import zipfile

import pytest
import zstandard

from pibench import archives
from pibench.errors import BadInput
from pibench.stages.compare import compare

LM_EVAL = {"baseline": "lab/base", "candidate": "lab/tuned"}


def refusal(*files, **options):
    with pytest.raises(BadInput) as error:
        compare(*files, **options)
    return str(error.value)


def against_base(candidate):
    return {"baseline": "mockllm/base", "candidate": f"mockllm/{candidate}"}


def members(path):
    with archives.opened(path) as opened:
        return {member.filename: opened.read(member) for member in opened.members}


def zipped(path, contents, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as file:
        for name, content in contents.items():
            file.writestr(name, content)
    return path


def as_zstandard(path, packed, **declared):
    """An archive whose header.json is `packed`, and which says of it whatever is `declared`."""
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("header.json", packed)
        for name, value in {"compress_type": archives.ZSTANDARD, **declared}.items():
            setattr(file.getinfo("header.json"), name, value)
    return path


@pytest.mark.parametrize(
    ("task", "metric", "filter"),
    [
        ("sums_choice", "acc", "none"),
        ("sums_choice", "acc_norm", "none"),
        ("sums_text", "exact_match", "whole"),
        ("sums_text", "exact_match", "number"),
    ],
)
def test_means_are_those_that_lm_eval_gave(logs, task, metric, filter):
    found = compare(logs / "lm_eval", **LM_EVAL, tasks=task, metric=metric, filter=filter)
    summaries = sorted((logs / "lm_eval").glob("*/results_*.json"))
    theirs = [json.loads(path.read_bytes())["results"][task][f"{metric},{filter}"] for path in summaries]
    assert ([found.baseline_mean, found.candidate_mean], found.n_items, found.notes) == (theirs, 8, [])


def test_tasks_filters_and_metrics_are_never_picked_unasked(logs):
    for options, listing in [
        ({}, "sums_choice\n  sums_text"),
        ({"tasks": "sums_text"}, "--filter.\n  number\n  whole"),
        ({"tasks": "sums_choice"}, "--metric.\n  acc\n  acc_norm"),
        ({"tasks": "*", "filter": "none"}, "task 'sums_text' has no results"),
        ({"tasks": "sums_choice", "metric": "f1"}, "no metric 'f1'"),
        ({"tasks": "sums_choice", "metric": "acc", "epoch": 1}, "leave out --epoch"),
    ]:
        assert listing in refusal(logs / "lm_eval", **LM_EVAL, **options)


def test_a_file_that_is_named_twice_is_read_once(logs):
    files = sorted((logs / "lm_eval").glob("*/*"))
    assert compare(*files, **LM_EVAL, tasks="sums_choice", metric="acc", cluster="topic").n_clusters == 4


def test_pooled_tasks_keep_their_items_apart(logs, tmp_path):
    copy = shutil.copytree(logs / "lm_eval", tmp_path / "lm_eval")
    for path in list(copy.glob("*/samples_sums_choice*")):
        shutil.copy(path, path.with_name(path.name.replace("sums_choice", "sums_choice2")))
    found = compare(copy, **LM_EVAL, tasks="sums_choice*", metric="acc", cluster="task")
    assert (found.n_items, found.n_clusters) == (16, 2)


def test_a_changed_document_is_named_and_a_changed_prompt_is_noted(logs, tmp_path):
    [path] = (logs / "lm_eval").glob("*base/samples_sums_choice*")
    samples = [json.loads(line) for line in path.read_bytes().splitlines()]
    samples[2]["doc"]["question"], samples[3]["prompt_hash"], samples[4]["acc"] = "Why?", "0", [0, 1]
    (tmp_path / "edited.jsonl").write_text("\n".join(map(json.dumps, samples)))
    arms = {"baseline": "lab/base", "candidate": "edited"}
    found = compare(path, tmp_path / "edited.jsonl", **arms, metric="acc", drop_unpaired=True)
    assert {one.item: one.reason for one in found.unpaired} == {
        "2": "its question or reference differs between the files",
        "4": "for edited its value, [0, 1], is not a number",
    }
    assert "different prompts for 1 item" in found.notes[0]


def test_means_are_those_that_inspect_gave(logs):
    paths = [logs / "inspect/base.eval", logs / "inspect/tuned.eval"]
    assert {entry.compress_type for entry in zipfile.ZipFile(paths[0]).infolist()} == {archives.ZSTANDARD}
    found = compare(*paths, **against_base("tuned"), cluster="topic")
    headers = [json.loads(members(path)["header.json"]) for path in paths]
    theirs = [header["results"]["scores"][0]["metrics"]["accuracy"]["value"] for header in headers]
    assert [found.baseline_mean, found.candidate_mean] == theirs == [3 / 8, 6 / 8]
    assert (found.wins, found.losses, found.n_clusters) == (4, 1, 4)


def test_an_errored_sample_is_named_and_never_scored_as_wrong(logs):
    assert "'4': for mockllm/flaky it ended in an error" in refusal(logs / "inspect", **against_base("flaky"))
    found = compare(logs / "inspect", **against_base("flaky"), drop_unpaired=True)
    assert (found.n_items, found.difference, found.bounds) == (7, 0, (0, 1 / 8))


def test_a_json_log_pairs_with_an_archive(logs):
    found = compare(logs / "inspect", **against_base("short"), drop_unpaired=True)
    assert (found.n_items, found.losses, [one.item for one in found.unpaired]) == (3, 1, list("45678"))


def test_scorers_and_epochs_are_never_mixed_unasked(logs, tmp_path):
    options = against_base("twice") | {"drop_unpaired": True}
    assert "includes\n  match" in refusal(logs / "inspect", **options)
    assert "'mockllm/base' has no results" in refusal(logs / "inspect", **options, metric="includes")
    assert "--epoch mean" in refusal(logs / "inspect", **options, metric="match")
    contents = members(logs / "inspect/twice.eval")
    contents["samples/1_epoch_2.json"] = contents["samples/1_epoch_2.json"].replace(b'"C"', b'"I"')
    del contents["samples/3_epoch_2.json"]
    files = (logs / "inspect/base.eval", zipped(tmp_path / "edited.eval", contents))
    mean = compare(*files, **options, metric="match", epoch="mean")
    assert (mean.n_items, mean.candidate_mean, mean.mcnemar_p) == (2, 0.75, None)
    assert compare(*files, **options, metric="match", epoch=1).n_items == 3


def test_two_runs_of_one_model_are_told_apart_by_their_paths(logs, tmp_path):
    first, second = logs / "inspect/base.eval", shutil.copy(logs / "inspect/base.eval", tmp_path)
    assert "give their paths" in refusal(first, second, logs / "inspect/tuned.eval", **against_base("tuned"))
    assert compare(first, second, baseline=str(first), candidate=str(second)).ties == 8
    third = shutil.copy(first, tmp_path / "again.eval")
    assert compare(tmp_path, baseline=str(second), candidate=str(third)).ties == 8


def test_a_killed_run_names_what_it_never_reached(logs, tmp_path):
    contents = members(logs / "inspect/tuned.eval")
    del contents["header.json"], contents["samples/8_epoch_1.json"]
    files = (logs / "inspect/base.eval", zipped(tmp_path / "killed.eval", contents))
    found = compare(*files, **against_base("tuned"), drop_unpaired=True)
    assert "planned, but is not in the log" in found.unpaired[0].reason and "'started'" in found.notes[0]


def test_grades_and_parts_of_scores_are_read_and_nothing_else_counts_as_zero(logs, tmp_path):
    log = json.loads((logs / "inspect/short.json").read_bytes())
    for sample, value in zip(log["samples"], ["P", "0.25", "excellent"], strict=True):
        sample["scores"]["match"]["value"] = {"part": value}
    for name in "ab":
        log["eval"]["model"] = name
        (tmp_path / f"{name}.json").write_text(json.dumps(log))
    found = compare(tmp_path, baseline="a", candidate="b", drop_unpaired=True)
    assert (found.measure["metric"], found.baseline_mean) == (["match/part"], 0.375)
    assert "'excellent', is not a number" in found.unpaired[0].reason


def test_a_member_may_span_frames(tmp_path):
    whole = zipfile.ZipFile(zipped(tmp_path / "plain.zip", {"it": b"onetwo"})).getinfo("it")
    packed = zstandard.compress(b"one") + zstandard.compress(b"two")
    path = as_zstandard(tmp_path / "two.eval", packed, file_size=whole.file_size, CRC=whole.CRC)
    assert members(path) == {"header.json": b"onetwo"}


def test_unsound_files_are_refused_with_their_cause(logs, tmp_path):
    bomb = zstandard.compress(bytes(10_000_000))
    [samples] = (logs / "lm_eval").glob("*base/samples_sums_text*")
    for source in (logs / "inspect/base.eval", logs / "inspect/short.json", samples):
        (tmp_path / f"cut{source.suffix}").write_bytes(source.read_bytes()[:-200])
    for path, cause in {
        tmp_path / "absent.eval": "Cannot read",
        tmp_path / "cut.eval": "not a sound ZIP archive",
        tmp_path / "cut.json": "cut short",
        tmp_path / "cut.jsonl": "line 16 is not an lm-eval sample",
        shutil.copy(next(samples.parent.glob("results_*")), tmp_path): "--log_samples",
        zipped(tmp_path / "other.eval", {"notes.txt": ""}): "not an Inspect log",
        zipped(tmp_path / "deep.eval", {"header.json": "[" * 100_000}): "nests too deeply",
        zipped(tmp_path / "bzip.eval", {"header.json": "{}"}, zipfile.ZIP_BZIP2): "neither stored",
        as_zstandard(tmp_path / "lies.eval", bomb, file_size=10): "does not match its size",
        as_zstandard(tmp_path / "grows.eval", bomb, file_size=500_000_000): "times its size",
        as_zstandard(
            tmp_path / "huge.eval", bytes(3_000_000), file_size=2_000_000_000
        ): "bytes in one member",
    }.items():
        assert cause in refusal(path, baseline="a", candidate="b")


def test_published_logs_are_read(shared, tmp_path):
    folder = shared / "data/eval-logs"
    arms = {"baseline": "ollama/qwen2.5:0.5b", "candidate": "anthropic/claude-sonnet-4-0"}
    found = compare(folder / "inspect", **arms, drop_unpaired=True)
    assert (found.n_items, [one.item for one in found.unpaired]) == (3, ["4", "5"])
    first, second = folder / "lm_eval", shutil.copy(next(folder.glob("lm_eval/samples_*")), tmp_path)
    found = compare(first, second, baseline=str(first), candidate=second)
    assert (found.ties, found.baseline_mean) == (10, 0) and "counts 5000" in found.notes[0]
