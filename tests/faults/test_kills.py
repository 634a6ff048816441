"""kill -9 or Ctrl-C between any two writes, and then the same command again."""

from random import Random

import pytest

from pibench.study import Study
from tests.faults.commands import COMMANDS, is_scratch, result_in
from tests.faults.writes import before_each_write, remains_of_kills

# The share of a command's writes that are tried, where it has many.
SHARES = {"report": 0.04, "run": 0.04, "diagrams": 0.04, "init": 0.1, "export": 0.3, "rag": 0.3}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_killed_command_ends_with_the_same_result_when_repeated(user, tmp_path, command):
    folder, draw = user.folder_for(command), Random(1)
    with remains_of_kills(folder, tmp_path, lambda *_: draw.random() < SHARES.get(command, 1)) as remains:
        whole = user.result(folder, command)
    assert len(remains) > 1
    for moment, left in remains.items():
        status, printed = user.runs(left, command)
        assert status == 0, f"{moment}: {printed}"
        assert result_in(left, command) == whole, moment


def test_a_run_killed_in_its_first_write_can_be_repeated(user, tmp_path):
    folder = user.folder_for("run")
    with remains_of_kills(folder, tmp_path, lambda number, event, _: number < 4 and event != "open") as found:
        whole = user.result(folder, "run")
    assert user.result(next(iter(found.values())), "run") == whole


def test_ctrl_c_leaves_a_report_with_its_archive_or_lets_it_be_made_again(user):
    folder = user.folder("inferred")

    def interrupt(event, _):
        if event == "os.rename" and (folder / "out").exists() != (folder / "out.zip").exists():
            raise KeyboardInterrupt

    with before_each_write(folder, interrupt):
        user.types(folder, "report --out out")
    _, printed = user.types(folder, "report --out out")
    assert [user.types(folder, f"check {name}")[0] for name in ("out", "out.zip")] == [0, 0], printed


@pytest.mark.parametrize("command", ["score", "report", "run", "diagrams", "bank-build", "rag"])
def test_ctrl_c_says_what_to_do_and_leaves_no_scratch_file(user, command):
    folder = user.folder_for(command)

    def interrupt(event, _):
        if event == "os.rename":
            raise KeyboardInterrupt

    with before_each_write(folder, interrupt):
        status, printed = user.runs(folder, command)
    assert (status, "Repeat the command" in printed) == (130, True)
    assert not [path for path in folder.rglob("*") if is_scratch(path.relative_to(folder))]


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("bind", "bound"),
        ("lock", "locked"),
        ("score", "compared"),
        ("review-import", "review_imported"),
        ("review-lock", "review_locked"),
        ("review-unblind", "unblinded"),
    ],
)
def test_no_kill_keeps_a_finished_step_out_of_the_event_log(user, tmp_path, command, kind):
    folder = user.folder_for(command)
    with remains_of_kills(folder, tmp_path, lambda _, __, path: path.name == "events.jsonl") as remains:
        user.result(folder, command)
    [left] = remains.values()
    user.result(left, command)
    assert Study(left).events.read()[-1].kind == kind


def test_a_killed_amendment_is_recorded_once_in_the_lock(user, tmp_path):
    folder = user.folder("amended")
    with remains_of_kills(folder, tmp_path) as remains:
        user.types(folder, "lock --amend draws")
    assert remains
    for left in remains.values():
        assert user.types(left, "lock --amend draws")[0] == 0
        assert [one.reason for one in Study(left).lock().amendments] == ["draws"]
