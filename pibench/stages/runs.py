"""Timestamped folders that appear whole or not at all."""

import tempfile
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from pibench import storage


def new_run_id() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds").replace(":", "-")


def write_folder(path: Path, files: Mapping[str, bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        for name, content in files.items():
            storage.write(Path(scratch, "tree", name), content)
        Path(scratch, "tree").rename(path)
