"""SHA-256 of files and values, and what differs between two sets of digests."""

import hashlib
import json
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False).encode
# One command may verify a model's weights several times. Only files so large, and so long untouched that the
# next change is sure to get another timestamp, are read just once.
_LARGE_BYTES, _SETTLED_SECONDS = 50_000_000, 3


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_pieces(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def of_value(value: object) -> str:
    """The digest of plain JSON data, whatever the order of its keys."""
    return of_bytes(_canonical(value).encode())


def state_of(path: Path) -> tuple[int, ...]:
    """What the system changes whenever a file's content changes."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def of_file(path: Path) -> str:
    status = path.stat()
    if status.st_size >= _LARGE_BYTES and time.time() - status.st_ctime > _SETTLED_SECONDS:
        return _remembered(path.resolve(), state_of(path))
    return _read(path)


@cache
def _remembered(path: Path, _state: tuple[int, ...]) -> str:
    return _read(path)


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_files(root: Path, paths: Iterable[Path]) -> dict[str, str]:
    """Digests by POSIX path below `root`, in sorted order."""
    names = sorted({path.relative_to(root).as_posix() for path in paths})
    with ThreadPoolExecutor() as pool:
        return dict(zip(names, pool.map(of_file, (root / name for name in names)), strict=True))


def differences(expected: Mapping[str, str], found: Mapping[str, str], prefix: str = "") -> list[str]:
    """One line for every missing, extra or changed file."""
    lines = []
    for name in sorted(expected.keys() | found.keys()):
        if name not in found:
            lines.append(f"missing: {prefix}{name} (expected {expected[name]})")
        elif name not in expected:
            lines.append(f"extra: {prefix}{name} (found {found[name]})")
        elif expected[name] != found[name]:
            lines.append(f"changed: {prefix}{name} (expected {expected[name]}, found {found[name]})")
    return lines
