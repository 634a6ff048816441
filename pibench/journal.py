"""Append-only JSON Lines that survive a kill at any moment."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from pibench import disk, storage

T = TypeVar("T")


class Journal(Generic[T]):
    """An entry counts once its line feed is written. A torn last line is unfinished work, and is redone."""

    def __init__(self, path: Path, kind: type[T]) -> None:
        self.path = path
        self._kind = kind

    def read(self) -> list[T]:
        return storage.read_lines_with(
            self.path, lambda value, where: storage.structure(value, self._kind, where), self._whole_lines()
        )

    def lines(self) -> Iterator[bytes]:
        """Each entry as it is stored, in the order of `read`."""
        return filter(bytes.strip, self._whole_lines())

    def append(self, *entries: T) -> None:
        with disk.writing_to(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b") as file:
                file.seek(max(file.tell() - 1, 0))
                if file.read() not in (b"", b"\n"):
                    file.truncate(sum(map(len, self._whole_lines())))
                file.write(storage.lines_bytes(entries))
                file.flush()
                os.fsync(file.fileno())

    def _whole_lines(self) -> Iterator[bytes]:
        if self.path.exists():
            yield from (line for line in disk.lines_of(self.path) if line.endswith(b"\n"))
