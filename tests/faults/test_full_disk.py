"""A limit on the size of files stands in for a full disk: a write goes through in part, and then fails."""

import resource
from contextlib import contextmanager

import pytest

from tests.faults.writes import before_each_write


@contextmanager
def files_of_at_most(size, folder):
    """From the first write in `folder` on."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with before_each_write(
            folder, lambda *_: resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        ):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("command", "size"),
    [("bind", 100), ("score", 5000), ("report", 20_000), ("run", 1500), ("bank-build", 900), ("rag", 900)],
)
def test_a_command_that_fills_the_disk_ends_with_the_same_result_once_there_is_room(user, command, size):
    whole, folder = user.result(user.folder_for(command, "whole"), command), user.folder_for(command)
    with files_of_at_most(size, folder):
        status, printed = user.runs(folder, command)
    assert status != 0 and "too large" in printed
    assert user.result(folder, command) == whole


@pytest.mark.parametrize(("command", "name"), [("bind", "model_bindings.json"), ("rag", "records.jsonl")])
def test_a_write_that_fails_names_its_file(user, command, name):
    folder = user.folder_for(command)
    with files_of_at_most(100, folder):
        _, printed = user.runs(folder, command)
    assert name in printed


def test_a_full_disk_is_no_failed_verification(user):
    folder = user.folder("inferred")
    with files_of_at_most(100, folder):
        status, printed = user.types(folder, "verify")
    assert (status, "package_validation.json" in printed, "FAILED" in printed) == (2, True, False)
    assert user.types(folder, "verify")[0] == 0
    with files_of_at_most(100, folder):
        assert user.types(folder, "verify")[0] == 0
