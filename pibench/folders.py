"""Folders with one writer, and folders that appear whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import filelock

from pibench import disk
from pibench.errors import BadInput

LOCK = ".lock"
_SCRATCH = f"{disk.SCRATCH_PREFIX}partial-"


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Be the only writer of a folder. The system frees the lock when its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BadInput(f"Another pibench is writing to {folder}. Wait for it to end.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """A new, empty folder below `parent`, until the block ends. Those of killed processes are removed."""
    parent.mkdir(parents=True, exist_ok=True)
    # Its owner makes `work` only once it holds the lock.
    for work in parent.glob(f"{_SCRATCH}*/work"):
        with suppress(BadInput, OSError), exclusive(work.parent):
            shutil.rmtree(work.parent)
    with disk.writing_to(parent):
        made = tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=parent, ignore_cleanup_errors=True)
    with made, exclusive(Path(made.name)):
        (work := Path(made.name, "work")).mkdir()
        yield work


def write_folder(path: Path, files: Mapping[str, bytes]) -> None:
    with scratch(path.parent) as tree:
        for name, content in files.items():
            disk.write(tree / name, content)
        tree.rename(path)


def timestamp() -> str:
    """A name for a new folder, which sorts after the earlier ones."""
    return datetime.now(UTC).isoformat(timespec="microseconds").replace(":", "-")
