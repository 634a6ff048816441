"""Act at the moments at which a command changes a folder."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

_watchers = []


def _changed_path(event, arguments):
    if event == "open" and not isinstance(arguments[0], int) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return arguments[0]
    return arguments[0] if event in ("os.rename", "os.symlink") else None


def _audit(event, arguments):
    if _watchers and (path := _changed_path(event, arguments)):
        folder, act = watcher = _watchers.pop()  # So that its own writes are not seen.
        try:
            if (path := Path(os.fsdecode(path)).absolute()).is_relative_to(folder):
                act(event, path.relative_to(folder))
        finally:
            _watchers.append(watcher)


sys.addaudithook(_audit)


@contextmanager
def before_each_write(folder, act):
    """Calls `act(event, path)` before a file in `folder` is opened for writing or is renamed."""
    _watchers.append((folder, act))
    try:
        yield
    finally:
        _watchers.clear()


@contextmanager
def remains_of_kills(folder, into, chosen=lambda number, event, path: True):
    """Copies of what is on the disk before each chosen write, which is what kill -9 would leave there."""
    copies, count = {}, iter(range(10**6))

    def copy(event, path):
        if chosen(number := next(count), event, path):
            copies[f"{number}: {event} {path}"] = shutil.copytree(folder, into / str(number), symlinks=True)

    with before_each_write(folder, copy):
        yield copies
