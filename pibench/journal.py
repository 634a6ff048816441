"""Append-only JSON Lines that survive a kill at any moment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

import filelock

from pibench import storage
from pibench.errors import BadInput

T = TypeVar("T")


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Be the only writer of a folder. The system frees the lock when its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BadInput(f"Another pibench is writing to {folder}. Wait for it to end.") from None
    try:
        yield
    finally:
        lock.release()


class Journal(Generic[T]):
    """An entry counts once its line feed is written. A torn last line is unfinished work, and is redone."""

    def __init__(self, path: Path, kind: type[T]) -> None:
        self.path = path
        self._kind = kind

    def read(self) -> list[T]:
        return storage.read_lines_with(
            self.path, lambda value, where: storage.structure(value, self._kind, where), self._whole_lines()
        )

    def append(self, *entries: T) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read() not in (b"", b"\n"):
                file.truncate(len(self._whole_lines()))
            file.write(storage.lines_bytes(entries))
            file.flush()
            os.fsync(file.fileno())

    def _whole_lines(self) -> bytes:
        content = self.path.read_bytes() if self.path.exists() else b""
        return content[: content.rfind(b"\n") + 1]
