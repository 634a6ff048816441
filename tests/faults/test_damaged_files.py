"""Seeded damage to what strangers send. A command may refuse it, but only with a message of its own."""

import json
import shutil
import struct
import sys
import zipfile
from random import Random

import pytest

from pibench.archives import opened
from pibench.tables import table_bytes
from tests.support.reports import replace_in, rewrite_manifest
from tests.support.studies import ROOT

LOGS = ROOT / "tests/compare/logs"
ODD_VALUES = [None, True, -1, 1.5, 10**400, float("nan"), "", "\ud800", "\0", "../x", [], {}, [None]]
ODD_BYTES = [b"", b'"', b"\n", b"\r", b",", b"\0", b"\xff", b"[", b"1e999"]


def with_odd_value(value, draw):
    if not isinstance(value, dict | list) or not value or draw.random() < 0.1:
        return draw.choice(ODD_VALUES)
    key = draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if draw.random() < 0.15:
        del value[key]
    else:
        value[key] = with_odd_value(value[key], draw)
    return value


def damaged(name, content, draw):
    if name.endswith((".json", ".jsonl")) and content and draw.random() < 0.8:
        parts = content.splitlines() if name.endswith("l") else [content]
        at = draw.randrange(len(parts))
        parts[at] = json.dumps(with_odd_value(json.loads(parts[at]), draw)).encode()
        return b"\n".join(parts) + b"\n"
    at = draw.randrange(len(content) + 1)
    return content[:at] + draw.choice(ODD_BYTES) + content[at + draw.choice([1, 20, len(content)]) :]


@pytest.fixture
def statuses(pibench):
    """Of a command, while each of `count` times one of `paths` is damaged."""

    def run(paths, count, *command, then=lambda: None):
        sys.stderr.reconfigure(errors="backslashreplace")  # As the real one is.
        draw, found = Random(0), set()
        for number in range(count):
            path = draw.choice(sorted(paths))
            sound = path.read_bytes()
            path.write_bytes(damaged(path.name, sound, draw))
            then()
            status, printed = pibench(*command)
            assert "[Errno" not in printed, (number, path.name)
            found.add(status)
            path.write_bytes(sound)
        return found

    return run


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".json", ".jsonl", ".xlsx"])
def test_a_damaged_table_is_read_or_refused(statuses, tmp_path, suffix):
    path, rows = tmp_path / f"t{suffix}", [[f'合"{n}', arm, n % 2] for n in range(4) for arm in "ab"]
    path.write_bytes(table_bytes(suffix, ["item", "arm", "value"], rows))
    assert {2} <= statuses([path], 40, "compare", path, "--baseline", "a", "--candidate", "b") <= {0, 2}


def test_a_damaged_lm_eval_log_is_read_or_refused(statuses, tmp_path):
    base, tuned = shutil.copytree(LOGS / "lm_eval/lab__base", tmp_path / "base"), LOGS / "lm_eval/lab__tuned"
    flags = ("--baseline", base, "--candidate", tuned, "--task", "sums_choice", "--metric", "acc")
    assert statuses(list(base.iterdir()), 80, "compare", base, tuned, *flags) == {0, 2}


def test_a_prompt_hash_that_is_no_text_gives_no_traceback(pibench, tmp_path):
    base, tuned = shutil.copytree(LOGS / "lm_eval/lab__base", tmp_path / "base"), LOGS / "lm_eval/lab__tuned"
    [path] = base.glob("samples_sums_choice*")
    replace_in(path, '"prompt_hash":', '"prompt_hash": [1], "old_hash":')
    flags = ("--baseline", base, "--candidate", tuned, "--task", "sums_choice", "--metric", "acc")
    assert pibench("compare", base, tuned, *flags)[0] in (0, 2)


def test_a_damaged_inspect_log_is_read_or_refused(statuses, tmp_path):
    base, tuned, members = tmp_path / "base.eval", LOGS / "inspect/tuned.eval", {}
    with opened(LOGS / "inspect/base.eval") as archive:
        for number, member in enumerate(archive.members):
            members[member.filename] = tmp_path / f"{number}.json"
            members[member.filename].write_bytes(archive.read(member))

    def pack():
        with zipfile.ZipFile(base, "w") as archive:
            for name, path in members.items():
                archive.write(path, name)

    paths = [path for name, path in members.items() if name.startswith(("header", "samples/1_"))]
    flags = ("--baseline", base, "--candidate", tuned, "--metric", "match")
    assert statuses(paths, 80, "compare", base, tuned, *flags, then=pack) == {0, 2}


def test_damaged_inputs_under_a_rewritten_manifest_are_reported(statuses, folders, tmp_path):
    tree = shutil.copytree(folders / "desk/made", tmp_path / "tree")
    paths = [*tree.glob("study/runs/*.json*"), *tree.glob("study/[cl]*/*.json"), tree / "results.json"]
    assert {1} <= statuses(paths, 20, "check", tree, then=lambda: rewrite_manifest(tree)) <= {0, 1, 2}


def test_an_archive_that_lost_bytes_on_the_way_is_called_damaged(pibench, folders, tmp_path):
    content, path = (folders / "desk/made.zip").read_bytes(), tmp_path / "report.zip"
    [directory] = struct.unpack("<I", content[-6:-2])
    for kept in (content[:directory], content[: directory - 20] + content[directory:]):
        path.write_bytes(kept)
        status, printed = pibench("check", path)
        assert (status, "not a sound ZIP archive" in printed) == (2, True), printed
