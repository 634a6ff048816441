"""Files as bytes. A write is whole or not at all, and every error names its file."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pibench.errors import BadInput, Unwritable

# Of what a killed process may leave behind. Nothing reads or hashes such a file.
SCRATCH_PREFIX = ".pibench-"


def text_of(content: bytes, where: object) -> str:
    try:
        return content.decode().removeprefix("\ufeff")  # Twice as fast as the codec utf-8-sig.
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        place = f"line {line}" if b"\n" in content.rstrip() else f"byte {error.start}"
        raise BadInput(f"{where} is not UTF-8 ({place}). Save it as UTF-8 (in Excel: CSV UTF-8).") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def read_bytes(path: Path) -> bytes:
    with reading(path):
        return path.read_bytes()


def holds(path: Path, content: bytes) -> bool:
    return path.is_file() and read_bytes(path) == content


def lines_of(path: Path) -> Iterator[bytes]:
    """Split at line feeds alone."""
    with reading(path), path.open("rb") as file:
        yield from file


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """The system names no file when a disk is full, and else only the partial one."""
    try:
        yield
    except OSError as error:
        raise Unwritable(f"Cannot write {path}: {error.strerror or error}.") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Replace `path` in one step, so that a crash leaves either the old file or the new one."""
    partial = path.with_name(SCRATCH_PREFIX + uuid.uuid4().hex)
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def copy(source: Path, target: Path) -> None:
    with reading(source), source.open("rb") as original, replacing(target) as file:
        shutil.copyfileobj(original, file)
