"""SHA-256 of files and values, and what differs between two sets of digests."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_value(value: object) -> str:
    """The digest of plain JSON data, whatever the order of its keys."""
    return of_bytes(json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode())


def of_file(path: Path) -> str:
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
