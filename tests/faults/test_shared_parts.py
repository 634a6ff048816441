"""The parts that every command shares: errors, digests and scratch folders."""

import os
import pickle
import shutil
import time

from pibench import digests, folders
from pibench.errors import BadInput
from pibench.wording import MAX_LISTED


def test_an_error_keeps_every_problem_and_shows_the_first_without_control_characters():
    error = pickle.loads(pickle.dumps(BadInput("In \x1b[2J:", ["a\nIntact"] * 1000)))
    message, first, *rest = str(error).split("\n  ")
    assert (message, first, len(rest), len(error.problems)) == (
        r"In \x1b[2J:",
        r"a\nIntact",
        MAX_LISTED,
        1000,
    )
    assert rest[-1] == f"and {1000 - MAX_LISTED} more"


def test_a_remembered_digest_ends_with_a_change_that_keeps_the_size_and_the_time(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_LARGE_BYTES", 0)
    monkeypatch.setattr(digests, "_SETTLED_SECONDS", 0.05)
    path = tmp_path / "weights"
    for content in (b"one", b"two"):
        path.write_bytes(content)
        os.utime(path, (0, 0))
        time.sleep(0.1)
        assert digests.of_file(path) == digests.of_bytes(content)


def test_the_scratch_folder_of_a_killed_process_is_removed_and_that_of_a_live_one_is_not(tmp_path):
    with folders.scratch(tmp_path) as live:
        dead = shutil.copytree(live.parent, live.parent.with_name(live.parent.name + "x"))
        with folders.scratch(tmp_path):
            assert live.exists() and not dead.exists()
    assert list(tmp_path.iterdir()) == []
